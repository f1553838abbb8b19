/* TQ2_0: value = (code - 1) * scale. */
#pragma once

#include "codec/kernel/run.h"

struct tq2_0_block {
    uint8_t pairs[2][32]; /* run r: bits 2 (r % 4) and up of pairs[r / 4] */
    uint16_t scale;       /* F16 */
};

INLINE void tq2_0_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct tq2_0_block *block = (const struct tq2_0_block *)work_operand(work, 0) + unit;
    struct codes c = codes_field(codes_load(block->pairs[run / 4]), run % 4 * 2, 2, 0);

    emit_linear(work, unit * 256 + run * RUN, c, 2, 1,
                affine_whole(half_to_float(block->scale), NO_OFFSET));
}
