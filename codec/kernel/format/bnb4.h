/*
 * bitsandbytes' NF4 and FP4: high nibble first, and an F32 scale per group. When nested, the scale
 * is itself quantized, and its product is rounded to f32 before the sum:
 *
 *   scale = scale levels[scale code] * factor + settings.scale_offset
 */
#pragma once

#include "codec/kernel/format/nibbles.h"

INLINE float bnb4_scale(const struct work *work, uint32_t group, uint32_t value)
{
    return ((const float *)work_operand(work, 1))[group];
}

INLINE float bnb4_nested_scale(const struct work *work, uint32_t group, uint32_t value)
{
    const uint8_t *codes = (const uint8_t *)work_operand(work, 1);
    const float *factors = (const float *)work_operand(work, 2);
    const float *levels = (const float *)work_operand(work, 3);

    return levels[codes[group]] * factors[work_entry(work, 2, value)] +
           work->job->method.settings.scale_offset;
}

INLINE void bnb4_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    nibbles_decode(work, unit, true, bnb4_scale);
}

INLINE void bnb4_nested_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    nibbles_decode(work, unit, true, bnb4_nested_scale);
}
