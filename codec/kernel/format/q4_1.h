/* Q4_1: value = code * scale + offset. */
#pragma once

#include "codec/kernel/run.h"

struct q4_1_block {
    uint16_t scale;      /* F16 */
    uint16_t offset;     /* F16 */
    uint8_t nibbles[16]; /* byte i: code i low, code i + 16 high */
};

INLINE void q4_1_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct q4_1_block *block = (const struct q4_1_block *)work_operand(work, 0) + unit;

    emit_linear(work, unit * RUN, codes_split_nibbles(block->nibbles), 4, 0,
                affine_whole(half_to_float(block->scale), half_to_float(block->offset)));
}
