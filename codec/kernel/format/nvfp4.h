/*
 * NVFP4: 64 values in groups of 16, each with an unsigned E4M3 scale.
 *
 *   value = E2M1 code * group's scale
 *
 * As in ggml, the levels are doubled and the scale is halved, code 8 is a positive zero, and the
 * scale 0x7F, which is E4M3's NaN, is zero.
 */
#pragma once

#include "codec/kernel/run.h"

struct nvfp4_block {
    uint8_t scales[2][2];
    uint8_t nibbles[2][2][8]; /* byte i of a group: code i low, code i + 8 high */
};

CONSTANT int8_t nvfp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/* Read as an F16, it is 256 times too small. */
INLINE float nvfp4_scale(uint8_t stored)
{
    return half_to_float((uint16_t)(stored == 0x7F ? 0 : (stored & 0x7F) << 7)) * 128;
}

INLINE void nvfp4_decode(const struct work *work, uint32_t unit, uint32_t run)
{
    const struct nvfp4_block *block = (const struct nvfp4_block *)work_operand(work, 0) + unit;
    uint64_t octets[OWN_OCTETS];

    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++)
        octets[i] = load_u64(block->nibbles[run][own_octet(i) / 2]) >> (own_octet(i) % 2 * 4);
    emit_linear(work, unit * 64 + run * RUN,
                codes_map(codes_field(codes_from_octets(octets), 0, 4, 0), nvfp4_levels), 8, 0,
                affine_halves(nvfp4_scale(block->scales[run][0]), NO_OFFSET,
                              nvfp4_scale(block->scales[run][1]), NO_OFFSET));
}
