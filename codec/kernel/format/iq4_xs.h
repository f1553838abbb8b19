/*
 * IQ4_XS: eight runs of IQ4_NL's codes, each with a 6-bit factor.
 *
 *   value = (scale * (run's factor - 32)) * level
 */
#pragma once

#include "codec/kernel/format/iq4_nl.h"

struct iq4_xs_block {
    uint16_t scale;         /* F16 */
    uint16_t factor_highs;  /* run r: pair r is bits 4-5 of its factor */
    uint8_t factor_lows[4]; /* run r: nibble r is bits 0-3 */
    uint8_t nibbles[8][16];
};

INLINE void iq4_xs_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct iq4_xs_block *block = (const struct iq4_xs_block *)work_operand(work, 0) + unit;
    int low = block->factor_lows[run / 2] >> (run % 2 * 4) & 15;
    int high = block->factor_highs >> 2 * run & 3;
    float scale = half_to_float(block->scale) * (float)((low | high << 4) - 32);

    emit_lookup(work, unit * 256 + run * RUN, codes_split_nibbles(block->nibbles[run]),
                table_make(work, iq4_levels, scale));
}
