/* Q5_1: value = code * scale + offset, with codes packed as in Q5_0. */
#pragma once

#include "codec/kernel/format/q5_0.h"

struct q5_1_block {
    uint16_t scale;  /* F16 */
    uint16_t offset; /* F16 */
    struct q5_codes codes;
};

INLINE void q5_1_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct q5_1_block *block = (const struct q5_1_block *)work_operand(work, 0) + unit;

    emit_linear(work, unit * RUN, q5_codes_load(&block->codes), 5, 0,
                affine_whole(half_to_float(block->scale), half_to_float(block->offset)));
}
