/*
 * MXFP4: value = E2M1 code * 2^(exponent - 127). As in ggml, the levels are doubled and the scale
 * is halved, so an exponent of 255 is a number like any other; and code 8 is a positive zero.
 */
#pragma once

#include "codec/kernel/run.h"

struct mxfp4_block {
    uint8_t exponent;
    uint8_t nibbles[16]; /* byte i: code i low, code i + 16 high */
};

CONSTANT float mxfp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/* The two smallest are subnormal. */
INLINE float mxfp4_scale(uint32_t exponent)
{
    return float_from_bits(exponent < 2 ? 1U << (21 + exponent) : (exponent - 1) << 23);
}

INLINE void mxfp4_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct mxfp4_block *block = (const struct mxfp4_block *)work_operand(work, 0) + unit;

    emit_lookup(work, unit * RUN, codes_split_nibbles(block->nibbles),
                table_make(work, mxfp4_levels, mxfp4_scale(block->exponent)));
}

/* In Ollama's first gpt-oss, byte i has code 2i low and code 2i + 1 high, as in the original. */
INLINE void mxfp4_paired_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct mxfp4_block *block = (const struct mxfp4_block *)work_operand(work, 0) + unit;

    emit_lookup(work, unit * RUN, codes_paired_nibbles(block->nibbles, false),
                table_make(work, mxfp4_levels, mxfp4_scale(block->exponent)));
}
