/* Q1_0: value = scale if its bit is set, and -scale if not. */
#pragma once

#include "codec/kernel/run.h"

struct q1_0_block {
    uint16_t scale; /* F16 */
    uint8_t bits[4][4];
};

CONSTANT float q1_0_levels[16] = {-1, 1};

INLINE void q1_0_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct q1_0_block *block = (const struct q1_0_block *)work_operand(work, 0) + unit;

    emit_lookup(work, unit * 128 + run * RUN, codes_from_bits(block->bits[run]),
                table_make(work, q1_0_levels, half_to_float(block->scale)));
}
