/* The formats that have a stream of codes, and a scale for each group in a tensor of its own. */
#pragma once

#include "codec/encode/format/common.h"
#include "codec/encode/format/encoding.h"
#include "codec/kernel/format/turbo2.h"

enum {
    NIBBLE_GROUP = QFS_ENCODE_NIBBLE_GROUP,
    TURBO2_GROUP = QFS_ENCODE_TURBO2_GROUP,
};

/* Codes come from the scale before it is rounded to F16, as in the published writer. */
INLINE bool int4_encode(const float *values, uint8_t *codes, uint16_t *stored)
{
    float scale = most(largest_magnitude(values, NIBBLE_GROUP) / 7, 1e-8F);
    int levels[NIBBLE_GROUP];

    for (uint32_t i = 0; i < NIBBLE_GROUP; i++)
        levels[i] = (int)nearest_within(values[i] / scale, -8, 7) + 8;
    for (size_t i = 0; i < NIBBLE_GROUP / 2; i++)
        codes[i] = (uint8_t)(levels[2 * i] | levels[2 * i + 1] << 4);
    return store_half(stored, scale);
}

/* bitsandbytes multiplies by a reciprocal, but divides in a last group that is short. */
INLINE void nf4_encode(const float *values, bool is_short, const float *levels, uint8_t *codes,
                       float *stored)
{
    float largest = largest_magnitude(values, NIBBLE_GROUP);
    float scale = most(largest, 1e-38F);
    float scaled[NIBBLE_GROUP];
    int chosen[NIBBLE_GROUP] = {0};

    for (uint32_t i = 0; i < NIBBLE_GROUP; i++)
        scaled[i] = is_short ? values[i] / scale : values[i] * (1 / scale);
    for (uint32_t level = 1; level < 16; level++) {
        for (uint32_t i = 0; i < NIBBLE_GROUP; i++)
            chosen[i] += scaled[i] > (levels[level - 1] + levels[level]) / 2;
    }
    for (size_t i = 0; i < NIBBLE_GROUP / 2; i++)
        codes[i] = (uint8_t)(chosen[2 * i] << 4 | chosen[2 * i + 1]);
    *stored = is_short ? scale : largest;
}

INLINE bool turbo2_encode(const float *values, uint8_t *codes, uint16_t *stored)
{
    float turned[TURBO2_GROUP];
    float mixed[TURBO2_GROUP];
    double squares[8] = {0};
    int chosen[TURBO2_GROUP];

    for (uint32_t at = 0; at < TURBO2_GROUP; at += 8) {
        for (uint32_t i = 0; i < 8; i++)
            squares[i] += (double)values[at + i] * values[at + i];
    }
    for (uint32_t i = 1; i < 8; i++)
        squares[0] += squares[i];

    float scale = (float)sqrt(squares[0] / TURBO2_GROUP);
    float factor = reciprocal(scale) / sqrtf(TURBO2_GROUP);

    for (uint32_t i = 0; i < TURBO2_GROUP; i++)
        turned[i] = values[i] * factor;
    /* Butterflies on neighbours, with the results sent apart, are each stride in turn. */
    for (uint32_t stride = 1; stride < TURBO2_GROUP; stride *= 2) {
        for (size_t i = 0; i < TURBO2_GROUP / 2; i++) {
            mixed[i] = turned[2 * i] + turned[2 * i + 1];
            mixed[i + TURBO2_GROUP / 2] = turned[2 * i] - turned[2 * i + 1];
        }
        memcpy(turned, mixed, sizeof turned);
    }

    const float outer = (TURBO2_CODE(2) + TURBO2_CODE(3)) / 2;

    for (uint32_t i = 0; i < TURBO2_GROUP; i++)
        chosen[i] = (turned[i] > -outer) + (turned[i] > 0) + (turned[i] > outer);
    for (size_t i = 0; i < TURBO2_GROUP / 4; i++)
        codes[i] = (uint8_t)(chosen[4 * i] | chosen[4 * i + 1] << 2 | chosen[4 * i + 2] << 4 |
                             chosen[4 * i + 3] << 6);
    return store_half(stored, scale);
}
