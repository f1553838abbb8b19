/*
 * Codes times one scale for each group, where the scale is searched for the least squared error.
 *
 * A stored scale is a small float, so its bits count up as it grows. The search starts from the
 * scale that the group's largest value gives, tries eight that lie so many steps from it, and may
 * do so again around the best. One vector holds the eight, so no sum runs across a vector.
 */
#pragma once

#include "codec/encode/format/common.h"
#include "codec/encode/format/encoding.h"

enum {
    SEARCH_TRIES = 8,
    SEARCH_SUMS = 4, /* so that no addition waits for the one before */
};

/* Finite floats with a sign. Integers have no `mantissa_bits`, and reach down to -largest - 1. */
struct search_levels {
    uint32_t bits, mantissa_bits;
    float least_normal, largest;
};

enum search_scale {
    SEARCH_BF16,
    SEARCH_E4M3, /* divided by the tensor's global scale */
    SEARCH_E8M0,
};

struct search_shape {
    struct search_levels levels;
    enum search_scale scale;
    float reach; /* the first scale is the largest magnitude over this */
    uint32_t rounds;
    int32_t steps[2][SEARCH_TRIES]; /* the first is 0, which therefore wins a tie */
};

#define SEARCH_E4M3_LEVELS \
    {                      \
        8, 3, 0x1p-6F, 448 \
    }
#define SEARCH_E2M1_LEVELS \
    {                      \
        4, 1, 1, 6         \
    }

static const struct search_shape search_shapes[] = {
    /* A larger scale costs a float nothing, so it looks over an octave for the luckiest. */
    [QFS_SEARCHED_FP8] =
        {SEARCH_E4M3_LEVELS, SEARCH_BF16, 448, 1, {{0, 16, 32, 48, 64, 80, 96, 112}}},
    [QFS_SEARCHED_INT8] =
        {{8, .largest = 127}, SEARCH_BF16, 127.5F, 1, {{0, 1, -1, -2, -3, -5, -8, -12}}},
    [QFS_SEARCHED_INT4] = {{4, .largest = 7},
                           SEARCH_BF16,
                           7.5F,
                           2,
                           {{0, 10, -10, -20, -30, -42, -56, -76}, {0, 2, -2, 4, -4, 6, -6, 8}}},
    /* Four or five steps up, the largest value takes the level 4, below which levels lie closer. */
    [QFS_SEARCHED_NVFP4] = {SEARCH_E2M1_LEVELS, SEARCH_E4M3, 6, 1, {{0, 1, -1, 2, -2, 3, 4, 5}}},
    [QFS_SEARCHED_MXFP4] = {SEARCH_E2M1_LEVELS, SEARCH_E8M0, 4, 1, {{0, 1, -1}}},
};

#define EACH_TRY(t) _Pragma("omp simd") for (uint32_t t = 0; (t) < SEARCH_TRIES; (t)++)

INLINE int32_t clamp_whole(int32_t number, int32_t low, int32_t high)
{
    number = number > low ? number : low;
    return number < high ? number : high;
}

/* The bits of a magnitude, cut to the largest level. Magnitudes order as their bits do. */
INLINE int32_t minifloat_clamp(struct search_levels levels, float magnitude)
{
    int32_t bits = (int32_t)float_bits(magnitude);
    int32_t largest = (int32_t)float_bits(levels.largest);

    return bits < largest ? bits : largest;
}

/* The power of two whose last bit is the step between the levels around these `bits`. */
INLINE float minifloat_shifter(struct search_levels levels, int32_t bits)
{
    int32_t exponent = bits & 0x7F800000;
    int32_t lowest = (int32_t)float_bits(levels.least_normal);

    return float_from_bits((uint32_t)(exponent > lowest ? exponent : lowest) +
                           ((23 - levels.mantissa_bits) << 23));
}

/* The code of the nearest level. Ties go to the even one. */
INLINE uint32_t search_code(struct search_levels levels, float value)
{
    if (!levels.mantissa_bits) {
        /* Bytes are two's complement, and nibbles count from the lowest level. */
        return (uint32_t)(int32_t)nearest_within(value, -levels.largest - 1, levels.largest) +
               (levels.bits == 4 ? 8 : 0);
    }

    int32_t bits = minifloat_clamp(levels, fabsf(value));
    float shifter = minifloat_shifter(levels, bits);
    uint32_t steps = float_bits(float_from_bits((uint32_t)bits) + shifter) - float_bits(shifter);
    uint32_t octaves = (float_bits(shifter) - float_bits(minifloat_shifter(levels, 0))) >> 23;

    return (steps + (octaves << levels.mantissa_bits)) |
           float_bits(value) >> 31 << (levels.bits - 1);
}

/* How far the nearest level is. For floats, `value` is a magnitude. */
INLINE float search_miss(struct search_levels levels, float value)
{
    if (!levels.mantissa_bits)
        return value - nearest_within(value, -levels.largest - 1, levels.largest);

    int32_t bits = minifloat_clamp(levels, value);
    float shifter = minifloat_shifter(levels, bits);

    return value - (float_from_bits((uint32_t)bits) + shifter - shifter);
}

INLINE float search_scale_of(enum search_scale kind, int32_t stored, float global)
{
    if (kind != SEARCH_E4M3)
        return float_from_bits((uint32_t)stored << (kind == SEARCH_BF16 ? 16 : 23));
    return (stored < 8 ? (float)stored * 0x1p-9F
                       : float_from_bits(((uint32_t)stored << 20) + (120U << 23))) /
           global;
}

/* Of the stored scales that are positive and finite, and have a reciprocal, the nearest. */
INLINE int32_t search_usable(enum search_scale kind, int32_t stored)
{
    return kind == SEARCH_BF16   ? clamp_whole(stored, 0x0080, 0x7E80)
           : kind == SEARCH_E4M3 ? clamp_whole(stored, 1, 0x7E)
                                 : clamp_whole(stored, 1, 0xFD);
}

INLINE int32_t search_start(const struct search_shape *shape, float largest, float global)
{
    /* Zeros get a scale that is still one in a model that is loaded as F16. */
    float scale = largest > 0 ? largest / shape->reach : 0x1p-14F;

    if (shape->scale == SEARCH_E4M3)
        return (int32_t)search_code((struct search_levels)SEARCH_E4M3_LEVELS, scale * global);
    return shape->scale == SEARCH_BF16 ? float_to_bf16(scale) : (int32_t)(float_bits(scale) >> 23);
}

/* Adds the square of a value's miss under each scale. */
INLINE void search_add(struct search_levels levels, float value, const float *inverses, float *sums)
{
    EACH_TRY(t)
    {
        float miss =
            search_miss(levels, (levels.mantissa_bits ? fabsf(value) : value) * inverses[t]);

        sums[t] += miss * miss;
    }
}

/* The best of the stored scales that lie these `steps` from `middle`. */
INLINE int32_t search_round(const struct search_shape *shape, const int32_t *steps, int32_t middle,
                            float global, const float *values, uint32_t count)
{
    const struct search_levels levels = shape->levels;
    float scales[SEARCH_TRIES];
    float inverses[SEARCH_TRIES];
    float sums[SEARCH_SUMS][SEARCH_TRIES] = {{0}};
    size_t at = 0;

    EACH_TRY(t)
    {
        scales[t] =
            search_scale_of(shape->scale, search_usable(shape->scale, middle + steps[t]), global);
        inverses[t] = 1 / scales[t];
    }
    for (; at + SEARCH_SUMS <= count; at += SEARCH_SUMS) {
        UNROLL
        for (uint32_t i = 0; i < SEARCH_SUMS; i++)
            search_add(levels, values[at + i], inverses, sums[i]);
    }
    for (; at < count; at++)
        search_add(levels, values[at], inverses, sums[0]);

    int32_t best = INT32_MAX;

    /* Errors are in units of the first scale, to stay in range. Their last bits say whose they are.
     */
#pragma omp simd reduction(min : best)
    for (uint32_t t = 0; t < SEARCH_TRIES; t++) {
        float ratio = scales[t] * inverses[0];
        float error = ((sums[0][t] + sums[1][t]) + (sums[2][t] + sums[3][t])) * (ratio * ratio);
        int32_t marked = (int32_t)(float_bits(error) & -(uint32_t)SEARCH_TRIES) + (int32_t)t;

        best = marked < best ? marked : best;
    }
    return search_usable(shape->scale, middle + steps[best & (SEARCH_TRIES - 1)]);
}

INLINE void search_pack(const uint32_t *restrict wide, size_t count, uint32_t bits,
                        uint8_t *restrict codes)
{
    if (bits == 8) {
        for (size_t i = 0; i < count; i++)
            codes[i] = (uint8_t)wide[i];
    } else {
        for (size_t i = 0; i < count / 2; i++)
            codes[i] = (uint8_t)(wide[2 * i] | wide[2 * i + 1] << 4);
    }
}

/* Each step has a loop of its own, so that the processor can work on several groups at once. */
INLINE void search_groups(const struct search_shape *shape, uint32_t group,
                          const struct qfs_search *search)
{
    const float *restrict values = search->values;
    float *restrict scales = search->scales;
    uint32_t *restrict wide = search->scratch;
    int32_t *restrict stored = (int32_t *)wide + search->count;
    size_t groups = search->count / group;
    float global = search->global_scale;

    for (size_t g = 0; g < groups; g++)
        scales[g] = largest_magnitude(values + g * group, group);
    for (size_t g = 0; g < groups; g++)
        stored[g] = search_start(shape, scales[g], global);
    for (uint32_t round = 0; round < shape->rounds; round++) {
        for (size_t g = 0; g < groups; g++)
            stored[g] = search_round(shape, shape->steps[round], stored[g], global,
                                     values + g * group, group);
    }
    for (size_t g = 0; g < groups; g++) {
        scales[g] = search_scale_of(shape->scale, stored[g], global);
        if (shape->scale == SEARCH_BF16)
            ((uint16_t *)search->stored_scales)[g] = (uint16_t)stored[g];
        else
            ((uint8_t *)search->stored_scales)[g] = (uint8_t)stored[g];
    }
    for (size_t g = 0; g < groups; g++) {
        float inverse = 1 / scales[g];

#pragma omp simd
        for (size_t i = 0; i < group; i++)
            wide[g * group + i] = search_code(shape->levels, values[g * group + i] * inverse);
    }
    search_pack(wide, search->count, shape->levels.bits, search->codes);
}

/* Each case is compiled with its own constants. */
INLINE void search_run(const struct qfs_search *search)
{
    switch (search->type) {
    case QFS_SEARCHED_FP8:
        search_groups(&search_shapes[QFS_SEARCHED_FP8], search->group, search);
        break;
    case QFS_SEARCHED_INT8:
        search_groups(&search_shapes[QFS_SEARCHED_INT8], search->group, search);
        break;
    case QFS_SEARCHED_INT4:
        search_groups(&search_shapes[QFS_SEARCHED_INT4], search->group, search);
        break;
    case QFS_SEARCHED_NVFP4:
        search_groups(&search_shapes[QFS_SEARCHED_NVFP4], QFS_ENCODE_NVFP4_GROUP, search);
        break;
    case QFS_SEARCHED_MXFP4:
        search_groups(&search_shapes[QFS_SEARCHED_MXFP4], QFS_ENCODE_MXFP4_GROUP, search);
        break;
    }
}
