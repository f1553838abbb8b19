/* What all CPU levels share: one thread holds every lane of a run, and may load from anywhere. */
#pragma once

#include "codec/kernel/isa/isa.h"

enum {
    OWN_LANES = RUN,
};

INLINE uint32_t first_lane(void)
{
    return 0;
}

INLINE uint32_t load_u32(const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

INLINE uint64_t load_u64(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}
