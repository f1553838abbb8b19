/*
 * Q3_K: 256 values in groups of 16.
 *
 *   value = (scale * (group's factor - 32)) * (code - 4)
 */
#pragma once

#include "codec/kernel/run.h"

struct q3_k_block {
    uint8_t tops[32];        /* run r: bit r is bit 2 of the code */
    uint8_t pairs[2][32];    /* run r: bits 2 (r % 4) and up of pairs[r / 4] are bits 0-1 */
    uint8_t factor_lows[8];  /* group g: nibble g / 8 of byte g % 8 is bits 0-3 of its factor */
    uint8_t factor_highs[4]; /* group g: pair g / 4 of byte g % 4 is bits 4-5 */
    uint16_t scale;          /* F16 */
};

INLINE float q3_k_group_scale(const struct q3_k_block *block, uint32_t group)
{
    int low = block->factor_lows[group % 8] >> (group / 8 * 4) & 15;
    int high = block->factor_highs[group % 4] >> (group / 4 * 2) & 3;

    return half_to_float(block->scale) * (float)((low | high << 4) - 32);
}

INLINE void q3_k_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct q3_k_block *block = (const struct q3_k_block *)work_operand(work, 0) + unit;
    struct codes c = codes_or(codes_field(codes_load(block->pairs[run / 4]), run % 4 * 2, 2, 0),
                              codes_field(codes_load(block->tops), run, 1, 2));

    emit_linear(work, unit * 256 + run * RUN, c, 3, 4,
                affine_halves(q3_k_group_scale(block, 2 * run), NO_OFFSET,
                              q3_k_group_scale(block, 2 * run + 1), NO_OFFSET));
}
