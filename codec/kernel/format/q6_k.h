/*
 * Q6_K: 256 values in groups of 16.
 *
 *   value = (scale * group's factor) * (code - 32)
 */
#pragma once

#include "codec/kernel/run.h"

enum {
    Q6_K_BIAS = 32,
};

struct q6_k_block {
    uint8_t nibbles[2][2][32]; /* run r: nibble r / 2 % 2 of nibbles[r / 4][r % 2] is bits 0-3 */
    uint8_t pairs[2][32];      /* run r: pair r % 4 of pairs[r / 4] is bits 4-5 */
    int8_t factors[16];
    uint16_t scale; /* F16 */
};

INLINE struct codes q6_k_codes(const struct q6_k_block *block, uint32_t run)
{
    return codes_or(
        codes_field(codes_load(block->nibbles[run / 4][run % 2]), run / 2 % 2 * 4, 4, 0),
        codes_field(codes_load(block->pairs[run / 4]), run % 4 * 2, 2, 4));
}

INLINE void q6_k_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct q6_k_block *block = (const struct q6_k_block *)work_operand(work, 0) + unit;
    const int8_t *factors = block->factors + (size_t)2 * run;
    float scale = half_to_float(block->scale);

    emit_linear(
        work, unit * 256 + run * RUN, q6_k_codes(block, run), 6, Q6_K_BIAS,
        affine_halves(scale * (float)factors[0], NO_OFFSET, scale * (float)factors[1], NO_OFFSET));
}
