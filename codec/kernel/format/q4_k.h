/*
 * Q4_K: 256 values in eight runs, each with a 6-bit factor and a 6-bit minimum factor.
 *
 *   value = (scale * run's factor) * code - minimum * run's minimum factor
 *
 *   bit of byte i   7 6         5 4 3 2 1 0
 *   factors[0]      f(i+4) 5-4  f(i)             f: factor, m: minimum factor
 *   factors[1]      m(i+4) 5-4  m(i)
 *   factors[2]      m(i+4) 3-0 | f(i+4) 3-0
 */
#pragma once

#include "codec/kernel/run.h"

struct q4_k_scales {
    uint16_t scale;   /* F16 */
    uint16_t minimum; /* F16 */
    uint32_t factors[3];
};

struct q4_k_block {
    struct q4_k_scales scales;
    uint8_t nibbles[4][32]; /* run r: nibble r % 2 of nibbles[r / 2] */
};

/* The factors (`row` 0) or minimum factors (`row` 1) of runs 0-3 or 4-7, a byte each. */
INLINE uint32_t q4_k_factors(const struct q4_k_scales *scales, uint32_t row, bool upper)
{
    uint32_t own = scales->factors[row];

    return upper ? (scales->factors[2] >> 4 * row & 0x0F0F0F0F) | (own >> 2 & 0x30303030)
                 : own & 0x3F3F3F3F;
}

INLINE float q4_k_factor(const struct q4_k_scales *scales, uint32_t row, uint32_t run)
{
    return (float)(uint8_t)(q4_k_factors(scales, row, run >= 4) >> run % 4 * 8);
}

INLINE struct affine q4_k_affine(const struct q4_k_scales *scales, uint32_t run)
{
    return affine_whole(half_to_float(scales->scale) * q4_k_factor(scales, 0, run),
                        -half_to_float(scales->minimum) * q4_k_factor(scales, 1, run));
}

INLINE void q4_k_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct q4_k_block *block = (const struct q4_k_block *)work_operand(work, 0) + unit;
    struct codes c = codes_field(codes_load(block->nibbles[run / 2]), run % 2 * 4, 4, 0);

    emit_linear(work, unit * 256 + run * RUN, c, 4, 0, q4_k_affine(&block->scales, run));
}
