/* Q8_K: value = code * scale. */
#pragma once

#include "codec/kernel/run.h"

struct q8_k_block {
    float scale;
    uint8_t codes[8][32]; /* signed */
    int16_t sums[16];     /* only for dot products */
};

INLINE void q8_k_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct q8_k_block *block = (const struct q8_k_block *)work_operand(work, 0) + unit;

    emit_linear(work, unit * 256 + run * RUN, codes_load(block->codes[run]), 8, 0,
                affine_whole(block->scale, NO_OFFSET));
}
