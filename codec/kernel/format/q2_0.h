/* Q2_0: value = (code - 1) * scale. */
#pragma once

#include "codec/kernel/run.h"

struct q2_0_block {
    uint16_t scale;      /* F16 */
    uint8_t pairs[2][8]; /* in order, lowest bits first */
};

INLINE void q2_0_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct q2_0_block *block = (const struct q2_0_block *)work_operand(work, 0) + unit;

    emit_linear(work, unit * 64 + run * RUN, codes_from_pairs(block->pairs[run]), 2, 1,
                affine_whole(half_to_float(block->scale), NO_OFFSET));
}
