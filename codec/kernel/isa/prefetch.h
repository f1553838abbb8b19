/* How a CPU kernel asks for its input ahead of time. */
#pragma once

#include "codec/kernel/isa/isa.h"

enum {
    CACHE_LINE = 64,
    PREFETCH_DISTANCE = 4096,
};

/*
 * On input that has left the cache, the processor's own prefetching leaves a kernel at half speed.
 */
INLINE void prefetch_unit(const void *input, uint32_t unit, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)input + unit * bytes + at + PREFETCH_DISTANCE);
}
