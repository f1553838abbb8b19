/*
 * Q2_K: 256 values in groups of 16.
 *
 *   value = (scale * group's factor) * code - minimum * group's minimum factor
 */
#pragma once

#include "codec/kernel/run.h"

struct q2_k_block {
    uint8_t factors[16];  /* per group: the factor low, the minimum factor high */
    uint8_t pairs[2][32]; /* run r: bits 2 (r % 4) and up of pairs[r / 4] */
    uint16_t scale;       /* F16 */
    uint16_t minimum;     /* F16 */
};

INLINE void q2_k_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct q2_k_block *block = (const struct q2_k_block *)work_operand(work, 0) + unit;
    const uint8_t *factors = block->factors + (size_t)2 * run;
    float scale = half_to_float(block->scale);
    float minimum = -half_to_float(block->minimum);
    struct codes c = codes_field(codes_load(block->pairs[run / 4]), run % 4 * 2, 2, 0);

    emit_linear(work, unit * 256 + run * RUN, c, 2, 0,
                affine_halves(scale * (float)(factors[0] & 15), minimum * (float)(factors[0] >> 4),
                              scale * (float)(factors[1] & 15),
                              minimum * (float)(factors[1] >> 4)));
}
