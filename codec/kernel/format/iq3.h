/*
 * IQ3_XXS and IQ3_S: 256 values, each four of which are a point of a grid of magnitudes, with a
 * sign apiece. Where only seven of eight signs are stored, the number of minuses is even.
 *
 *   IQ3_XXS   value = (scale * (run's factor + 1/2) / 2) * signed magnitude
 *   IQ3_S     value = (scale * (2 * run's factor + 1)) * signed magnitude
 */
#pragma once

#include "codec/kernel/grid/iq3.h"
#include "codec/kernel/grid/signs.h"
#include "codec/kernel/run.h"

struct iq3_xxs_block {
    uint16_t scale; /* F16 */
    uint8_t points[8][4][2];
    uint8_t signs[8][4]; /* from bit 0: seven signs for each two points, then a 4-bit factor */
};

struct iq3_s_block {
    uint16_t scale;          /* F16 */
    uint8_t points[8][4][2]; /* bits 0-7 */
    uint8_t tops[8];         /* a bit for each point: its bit 8 */
    uint8_t signs[8][4];
    uint8_t factors[4]; /* a nibble for each run */
};

/* Bit 3 of a code is its sign. */
CONSTANT float iq3_xxs_levels[16] = {4,  12,  20,  28,  36,  44,  52,  62,
                                     -4, -12, -20, -28, -36, -44, -52, -62};
CONSTANT float iq3_s_levels[16] = {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15};

INLINE void iq3_xxs_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct iq3_xxs_block *block = (const struct iq3_xxs_block *)work_operand(work, 0) + unit;
    uint32_t signs = load_u32(block->signs[run]);
    float scale = half_to_float(block->scale) / 4 * (float)(int)(2 * (signs >> 28) + 1);
    uint32_t words[OWN_OCTETS];

    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++) {
        uint32_t octet = own_octet(i);
        const uint8_t *points = block->points[run][octet];

        words[i] = iq3_xxs_grid[points[0]] | (uint32_t)iq3_xxs_grid[points[1]] << 16 |
                   even_signs[signs >> 7 * octet & 127] << 3;
    }
    emit_lookup(work, unit * 256 + run * RUN, codes_from_words(words),
                table_make(work, iq3_xxs_levels, scale));
}

INLINE void iq3_s_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct iq3_s_block *block = (const struct iq3_s_block *)work_operand(work, 0) + unit;
    struct codes signs = codes_field(codes_from_bits(block->signs[run]), 0, 1, 3);
    int factor = block->factors[run / 2] >> (run % 2 * 4) & 15;
    uint32_t words[OWN_OCTETS];

    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++) {
        const uint8_t *points = block->points[run][own_octet(i)];
        uint32_t tops = (uint32_t)block->tops[run] >> 2 * own_octet(i);

        words[i] = iq3_s_grid[points[0] | (tops & 1) << 8] |
                   (uint32_t)iq3_s_grid[points[1] | (tops & 2) << 7] << 16;
    }
    emit_lookup(
        work, unit * 256 + run * RUN, codes_or(codes_from_words(words), signs),
        table_make(work, iq3_s_levels, half_to_float(block->scale) * (float)(2 * factor + 1)));
}
