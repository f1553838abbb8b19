/* Q5_K: Q4_K with a fifth bit for each code. */
#pragma once

#include "codec/kernel/format/q4_k.h"

struct q5_k_block {
    struct q4_k_scales scales;
    uint8_t tops[32];       /* run r: bit r is bit 4 of the code */
    uint8_t nibbles[4][32]; /* run r: nibble r % 2 of nibbles[r / 2] is bits 0-3 */
};

INLINE void q5_k_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct q5_k_block *block = (const struct q5_k_block *)work_operand(work, 0) + unit;
    struct codes c = codes_or(codes_field(codes_load(block->nibbles[run / 2]), run % 2 * 4, 4, 0),
                              codes_field(codes_load(block->tops), run, 1, 4));

    emit_linear(work, unit * 256 + run * RUN, c, 5, 0, q4_k_affine(&block->scales, run));
}
