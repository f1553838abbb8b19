/*
 * IQ1_S and IQ1_M: 256 values, each eight of which are a point of one grid of -1, 0 and 1.
 *
 *   value = (scale * (2 * factor + 1)) * (coordinate + 1/8, or - 1/8 if a bit says "down")
 */
#pragma once

#include "codec/kernel/grid/iq1.h"
#include "codec/kernel/run.h"

struct iq1_s_block {
    uint16_t scale;       /* F16 */
    uint8_t points[8][4]; /* bits 0-7 */
    uint16_t runs[8];     /* from bit 0: bits 8-10 of four points, a 3-bit factor, "down" */
};

struct iq1_m_block {
    uint8_t points[8][4]; /* bits 0-7 */
    uint8_t tops[8][2];   /* a nibble for each point: its bits 8-10, and "down" */
    uint16_t
        factors[4]; /* four 3-bit factors, each for 16 values; then a nibble of the F16 scale */
};

CONSTANT float iq1_levels[8] = {-0.875F, 0.125F, 1.125F, 0, -1.125F, -0.125F, 0.875F, 0};

INLINE uint32_t iq1_word(uint32_t low, uint32_t high, uint32_t down)
{
    return iq1_grid[low | (high & 7) << 8] | (down & 1) * 0x44444444U;
}

INLINE float iq1_scale(uint32_t half, uint32_t factor)
{
    return half_to_float((uint16_t)half) * (float)(int)(2 * (factor & 7) + 1);
}

INLINE void iq1_s_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct iq1_s_block *block = (const struct iq1_s_block *)work_operand(work, 0) + unit;
    uint32_t bits = block->runs[run];
    float scale = iq1_scale(block->scale, bits >> 12);
    uint32_t words[OWN_OCTETS];

    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++) {
        uint32_t octet = own_octet(i);

        words[i] = iq1_word(block->points[run][octet], bits >> 3 * octet, bits >> 15);
    }
    emit_lookup(work, unit * 256 + run * RUN, codes_from_words(words),
                table_halves(work, iq1_levels, scale, scale));
}

INLINE void iq1_m_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct iq1_m_block *block = (const struct iq1_m_block *)work_operand(work, 0) + unit;
    uint32_t factors = (uint32_t)block->factors[run / 2] >> (run % 2 * 6);
    uint32_t half = 0;
    uint32_t words[OWN_OCTETS];

    UNROLL
    for (uint32_t i = 0; i < 4; i++)
        half |= (uint32_t)block->factors[i] >> 12 << 4 * i;
    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++) {
        uint32_t octet = own_octet(i);
        uint32_t top = (uint32_t)block->tops[run][octet / 2] >> (octet % 2 * 4);

        words[i] = iq1_word(block->points[run][octet], top, top >> 3);
    }
    emit_lookup(
        work, unit * 256 + run * RUN, codes_from_words(words),
        table_halves(work, iq1_levels, iq1_scale(half, factors), iq1_scale(half, factors >> 3)));
}
