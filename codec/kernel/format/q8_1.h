/* Q8_1: value = code * scale. */
#pragma once

#include "codec/kernel/run.h"

struct q8_1_block {
    uint16_t scale;    /* F16 */
    uint16_t sum;      /* only for dot products */
    uint8_t codes[32]; /* signed */
};

INLINE void q8_1_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct q8_1_block *block = (const struct q8_1_block *)work_operand(work, 0) + unit;

    emit_linear(work, unit * RUN, codes_load(block->codes), 8, 0,
                affine_whole(half_to_float(block->scale), NO_OFFSET));
}
