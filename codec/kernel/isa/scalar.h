/* The primitives for a CPU, in plain C. */
#pragma once

#include "codec/kernel/isa/soft_half.h"
#include "codec/kernel/isa/whole_run.h"

INLINE void store_octet(uint16_t *out, const uint32_t pairs[4])
{
    memcpy(out, pairs, 4 * sizeof *pairs);
}

#include "codec/kernel/isa/portable.h"
