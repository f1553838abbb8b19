/* Symmetric INT4, which PersonaPlex calls "nf4": low nibble first, and an F16 scale per group. */
#pragma once

#include "codec/kernel/format/nibbles.h"

INLINE float int4_scale(const struct work *work, uint32_t group, uint32_t value)
{
    return half_to_float(((const uint16_t *)work_operand(work, 1))[group]);
}

INLINE void int4_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    nibbles_decode(work, unit, false, int4_scale);
}
