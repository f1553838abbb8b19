/* The primitives for a CPU, in plain C. */
#pragma once

#include "codec/kernel/isa/soft_half.h"
#include "codec/kernel/isa/whole_run.h"

INLINE void store_octet(uint16_t *out, const uint16_t values[8])
{
    memcpy(out, values, 8 * sizeof *values);
}

#include "codec/kernel/isa/portable.h"
