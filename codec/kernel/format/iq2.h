/*
 * IQ2_XXS, IQ2_XS and IQ2_S: 256 values, each eight of which are a point of a grid of magnitudes,
 * with a sign apiece. Where only seven signs are stored, the number of minuses is even.
 *
 *   value = (scale * (factor + 1/2) / 4) * signed magnitude
 */
#pragma once

#include "codec/kernel/grid/iq2.h"
#include "codec/kernel/grid/signs.h"
#include "codec/kernel/run.h"

struct iq2_xxs_block {
    uint16_t scale; /* F16 */
    struct {
        uint8_t points[4];
        uint8_t signs[4]; /* from bit 0: seven signs for each point, then a 4-bit factor */
    } runs[8];
};

struct iq2_xs_block {
    uint16_t scale;        /* F16 */
    uint16_t points[8][4]; /* 9 bits, then seven signs */
    uint8_t factors[8];    /* a nibble for each 16 values */
};

struct iq2_s_block {
    uint16_t scale;       /* F16 */
    uint8_t points[8][4]; /* bits 0-7 */
    uint8_t signs[8][4];
    uint8_t tops[8];    /* a pair for each point: its bits 8-9 */
    uint8_t factors[8]; /* a nibble for each 16 values */
};

/* Bit 2 of a code is its sign. */
CONSTANT float iq2_levels[8] = {8, 25, 43, 0, -8, -25, -43, 0};

INLINE struct table iq2_table(const struct work *work, uint16_t half, uint32_t low_factor,
                              uint32_t high_factor)
{
    float eighth = half_to_float(half) / 8;

    return table_halves(work, iq2_levels, eighth * (float)(int)(2 * low_factor + 1),
                        eighth * (float)(int)(2 * high_factor + 1));
}

INLINE void iq2_xxs_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct iq2_xxs_block *block = (const struct iq2_xxs_block *)work_operand(work, 0) + unit;
    uint32_t signs = load_u32(block->runs[run].signs);
    uint32_t words[OWN_OCTETS];

    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++) {
        uint32_t octet = own_octet(i);

        words[i] = iq2_xxs_grid[block->runs[run].points[octet]] |
                   even_signs[signs >> 7 * octet & 127] << 2;
    }
    emit_lookup(work, unit * 256 + run * RUN, codes_from_words(words),
                iq2_table(work, block->scale, signs >> 28, signs >> 28));
}

INLINE void iq2_xs_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct iq2_xs_block *block = (const struct iq2_xs_block *)work_operand(work, 0) + unit;
    uint32_t factors = block->factors[run];
    uint32_t words[OWN_OCTETS];

    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++) {
        uint32_t point = block->points[run][own_octet(i)];

        words[i] = iq2_xs_grid[point & 511] | even_signs[point >> 9] << 2;
    }
    emit_lookup(work, unit * 256 + run * RUN, codes_from_words(words),
                iq2_table(work, block->scale, factors & 15, factors >> 4));
}

INLINE void iq2_s_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct iq2_s_block *block = (const struct iq2_s_block *)work_operand(work, 0) + unit;
    struct codes signs = codes_field(codes_from_bits(block->signs[run]), 0, 1, 2);
    uint32_t factors = block->factors[run];
    uint32_t tops = block->tops[run];
    uint32_t words[OWN_OCTETS];

    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++) {
        uint32_t octet = own_octet(i);

        words[i] = iq2_s_grid[block->points[run][octet] | (tops >> 2 * octet & 3) << 8];
    }
    emit_lookup(work, unit * 256 + run * RUN, codes_or(codes_from_words(words), signs),
                iq2_table(work, block->scale, factors & 15, factors >> 4));
}
