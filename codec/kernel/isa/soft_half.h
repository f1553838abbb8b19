/* F16 to F32 for processors with no instruction for it. */
#pragma once

#include "codec/kernel/isa/isa.h"

INLINE float half_to_float(uint16_t half)
{
    uint32_t sign = (half & 0x8000U) << 16;
    uint32_t magnitude = half & 0x7FFFU;
    uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
    uint32_t normal = (magnitude << 13) + (rebias << 23);
    uint32_t subnormal = float_bits((float)(int32_t)magnitude * 0x1p-24F);

    return float_from_bits(sign | (magnitude < 0x400 ? subnormal : normal));
}
