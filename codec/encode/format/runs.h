/*
 * GGUF's blocks of 32. The scale comes from the extremes alone, by the formulas that define them.
 */
#pragma once

#include "codec/encode/format/common.h"
#include "codec/kernel/format/q4_0.h"
#include "codec/kernel/format/q4_1.h"
#include "codec/kernel/format/q5_1.h"
#include "codec/kernel/format/q8_0.h"

/* The extreme value takes the code 0, on the side that has one level more. */
INLINE bool run_fit_centred(const float *values, float levels, uint16_t *stored, uint8_t *codes)
{
    float scale = extreme(values, RUN) / (-levels / 2);
    float inverse = reciprocal(scale);

    for (uint32_t i = 0; i < RUN; i++)
        codes[i] = (uint8_t)(int)least(values[i] * inverse + (levels / 2 + 0.5F), levels - 1);
    return store_half(stored, scale);
}

INLINE bool run_fit_range(const float *values, float levels, uint16_t *stored_scale,
                          uint16_t *stored_offset, uint8_t *codes)
{
    float low = values[0];
    float high = values[0];

    for (uint32_t i = 1; i < RUN; i++) {
        low = least(low, values[i]);
        high = most(high, values[i]);
    }

    float scale = (high - low) / (levels - 1);
    float inverse = reciprocal(scale);

    for (uint32_t i = 0; i < RUN; i++)
        codes[i] = (uint8_t)(int)least((values[i] - low) * inverse + 0.5F, levels - 1);
    return store_half(stored_scale, scale) && store_half(stored_offset, low);
}

INLINE void run_store_nibbles(uint8_t *nibbles, const uint8_t *codes)
{
    for (uint32_t i = 0; i < RUN / 2; i++)
        nibbles[i] = (uint8_t)((codes[i] & 15) | codes[i + RUN / 2] << 4);
}

INLINE void run_store_q5(struct q5_codes *stored, const uint8_t *codes)
{
    run_store_nibbles(stored->nibbles, codes);
    for (size_t i = 0; i < sizeof stored->tops; i++)
        stored->tops[i] = lowest_bits(load_u64(codes + 8 * i) >> 4);
}

INLINE bool q4_0_encode(const float *values, struct q4_0_block *block)
{
    uint8_t codes[RUN];
    bool fits = run_fit_centred(values, 16, &block->scale, codes);

    run_store_nibbles(block->nibbles, codes);
    return fits;
}

INLINE bool q4_1_encode(const float *values, struct q4_1_block *block)
{
    uint8_t codes[RUN];
    bool fits = run_fit_range(values, 16, &block->scale, &block->offset, codes);

    run_store_nibbles(block->nibbles, codes);
    return fits;
}

INLINE bool q5_0_encode(const float *values, struct q5_0_block *block)
{
    uint8_t codes[RUN];
    bool fits = run_fit_centred(values, 32, &block->scale, codes);

    run_store_q5(&block->codes, codes);
    return fits;
}

INLINE bool q5_1_encode(const float *values, struct q5_1_block *block)
{
    uint8_t codes[RUN];
    bool fits = run_fit_range(values, 32, &block->scale, &block->offset, codes);

    run_store_q5(&block->codes, codes);
    return fits;
}

/* Here ties go away from zero. */
INLINE bool q8_0_encode(const float *values, struct q8_0_block *block)
{
    float scale = largest_magnitude(values, RUN) / 127;
    float inverse = reciprocal(scale);

    for (uint32_t i = 0; i < RUN; i++) {
        float level = values[i] * inverse;

        block->codes[i] = (uint8_t)(int)(level + copysignf(0x1.fffffep-2F, level));
    }
    return store_half(&block->scale, scale);
}
