/* Q5_0: value = (code - 16) * scale. */
#pragma once

#include "codec/kernel/run.h"

struct q5_codes {
    uint8_t tops[4];     /* bit i: bit 4 of code i */
    uint8_t nibbles[16]; /* byte i: bits 0-3 of code i low, of code i + 16 high */
};

struct q5_0_block {
    uint16_t scale; /* F16 */
    struct q5_codes codes;
};

INLINE struct codes q5_codes_load(const struct q5_codes *stored)
{
    return codes_or(codes_split_nibbles(stored->nibbles),
                    codes_field(codes_from_bits(stored->tops), 0, 1, 4));
}

INLINE void q5_0_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct q5_0_block *block = (const struct q5_0_block *)work_operand(work, 0) + unit;

    emit_linear(work, unit * RUN, q5_codes_load(&block->codes), 5, 16,
                affine_whole(half_to_float(block->scale), NO_OFFSET));
}
