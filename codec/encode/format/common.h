/*
 * What encoders are written in. They are plain loops that compilers turn into vector code, and give
 * the same bits whichever instructions that takes. Blocks are the structs that the kernels decode.
 */
#pragma once

#include "codec/kernel/isa/scalar.h"

#include <math.h>

enum {
    HALF_INFINITY = 0x7C00,
};

/* Nearest-even, for a finite value. */
INLINE uint16_t float_to_half(float value)
{
    uint32_t magnitude = float_bits(value) & 0x7FFFFFFF;
    uint32_t normal = (magnitude - (112U << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    /* Adding a half rounds to the step of F16's subnormals. */
    uint32_t small = float_bits(float_from_bits(magnitude) + 0.5F) - float_bits(0.5F);
    uint32_t is_small = -(uint32_t)(magnitude < 113U << 23);
    uint32_t bits = (small & is_small) | (normal & ~is_small);

    return (uint16_t)((bits < HALF_INFINITY ? bits : HALF_INFINITY) |
                      (float_bits(value) >> 16 & 0x8000));
}

/* Stores a scale, and returns false if it overflows. */
INLINE bool store_half(uint16_t *half, float value)
{
    *half = float_to_half(value);
    return (*half & HALF_INFINITY) != HALF_INFINITY;
}

INLINE float bf16_to_float(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

INLINE float round_to_bf16(float value)
{
    return bf16_to_float(float_to_bf16(value));
}

INLINE float least(float a, float b)
{
    return a < b ? a : b;
}

INLINE float most(float a, float b)
{
    return a > b ? a : b;
}

/* 0 for what is too small to have one. */
INLINE float reciprocal(float value)
{
    return fabsf(value) > 1e-30F ? 1 / value : 0;
}

/*
 * The nearest whole number from `low` to `high`, which are small. Ties go to the even one. It is
 * clamped as an integer, which takes two instructions where compilers give a float several.
 */
INLINE float nearest_within(float value, float low, float high)
{
    const float shifter = 0x1.8p23F;
    int32_t lowest = (int32_t)float_bits(low + shifter);
    int32_t highest = (int32_t)float_bits(high + shifter);
    int32_t bits = (int32_t)float_bits(value + shifter);

    bits = bits > lowest ? bits : lowest;
    bits = bits < highest ? bits : highest;
    return float_from_bits((uint32_t)bits) - shifter;
}

/* Magnitudes order as their bits do, and a loop over those needs no leave to reorder it. */
INLINE float largest_magnitude(const float *values, uint32_t count)
{
    int32_t largest = 0;

    for (uint32_t i = 0; i < count; i++) {
        int32_t bits = (int32_t)(float_bits(values[i]) & 0x7FFFFFFF);

        largest = bits > largest ? bits : largest;
    }
    return float_from_bits((uint32_t)largest);
}

/* One bit of each of eight bytes. The product gathers them in its top byte. */
INLINE uint8_t lowest_bits(uint64_t bytes)
{
    return (uint8_t)((bytes & EACH_BYTE) * 0x0102040810204080ULL >> 56);
}

/* The first value of the largest magnitude. */
INLINE float extreme(const float *values, uint32_t count)
{
    float magnitude = largest_magnitude(values, count);
    uint32_t i = 0;

    while (i + 1 < count && fabsf(values[i]) != magnitude)
        i++;
    return values[i];
}
