/* IQ4_NL: value = scale * one of 16 unevenly spaced levels. */
#pragma once

#include "codec/kernel/run.h"

struct iq4_nl_block {
    uint16_t scale;      /* F16 */
    uint8_t nibbles[16]; /* byte i: code i low, code i + 16 high */
};

CONSTANT float iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                 1,    13,   25,  38,  53,  69,  89,  113};

INLINE void iq4_nl_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct iq4_nl_block *block = (const struct iq4_nl_block *)work_operand(work, 0) + unit;

    emit_lookup(work, unit * RUN, codes_split_nibbles(block->nibbles),
                table_make(work, iq4_levels, half_to_float(block->scale)));
}
