/* The primitives for a CPU, in plain C. */
#pragma once

#include "codec/kernel/isa/soft_half.h"
#include "codec/kernel/isa/whole_run.h"

INLINE void store_words(void *out, const uint32_t words[4])
{
    memcpy(out, words, 4 * sizeof *words);
}

#include "codec/kernel/isa/portable.h"
