/*
 * TQ1_0: value = (digit - 1) * scale. A byte is a fraction of 256 with up to five digits in base 3.
 * Multiplying it by 3^n drops the first n, and the third of the range that it is then in is the
 * next.
 *
 *   values 0-159     digit i / 32 of wide[i % 32]
 *   values 160-239   digit i / 16 of narrow[i % 16], counting i from 0 again
 *   values 240-255   digit i / 4 of last[i % 4], likewise
 */
#pragma once

#include "codec/kernel/run.h"

struct tq1_0_block {
    uint8_t wide[32];
    uint8_t narrow[16];
    uint8_t last[4];
    uint16_t scale; /* F16 */
};

CONSTANT uint8_t tq1_0_powers[5] = {1, 3, 9, 27, 81};

/* Multiplies each byte by 3^digit, modulo 256. */
INLINE uint64_t tq1_0_advance(uint64_t bytes, uint32_t digit)
{
    const uint64_t even = 0x00FF00FF00FF00FFULL;

    return ((bytes & even) * tq1_0_powers[digit] & even) |
           ((bytes & ~even) * tq1_0_powers[digit] & ~even);
}

/* The bytes of eight values past the first 160, with their own digits in front. */
INLINE uint64_t tq1_0_tail(const struct tq1_0_block *block, uint32_t octet)
{
    if (octet < 10)
        return tq1_0_advance(load_u64(block->narrow + (size_t)(octet % 2) * 8), octet / 2);

    uint64_t last = load_u32(block->last);

    return tq1_0_advance(last | tq1_0_advance(last, 1) << 32, octet % 2 * 2);
}

INLINE struct codes tq1_0_codes(const struct tq1_0_block *block, uint32_t run)
{
    uint64_t octets[OWN_OCTETS];

    if (run < 5)
        return codes_ternary(codes_load(block->wide), tq1_0_powers[run]);
    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++)
        octets[i] = tq1_0_tail(block, (run - 5) * 4 + own_octet(i));
    return codes_ternary(codes_from_octets(octets), 1);
}

INLINE void tq1_0_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct tq1_0_block *block = (const struct tq1_0_block *)work_operand(work, 0) + unit;

    emit_linear(work, unit * 256 + run * RUN, tq1_0_codes(block, run), 2, 1,
                affine_whole(half_to_float(block->scale), NO_OFFSET));
}
