/* GGUF's ternary and binary blocks, with the threshold and the scale of least squared error. */
#pragma once

#include "codec/encode/format/common.h"
#include "codec/kernel/format/q1_0.h"
#include "codec/kernel/format/tq1_0.h"
#include "codec/kernel/format/tq2_0.h"

enum {
    TERNARY_VALUES = 256,
    TERNARY_BATCH = 8, /* blocks that are fitted together, one in each lane of a vector */
    BINARY_VALUES = 128,
};

#define EACH_BLOCK(b) _Pragma("omp simd") for (uint32_t b = 0; (b) < TERNARY_BATCH; (b)++)

INLINE void ternary_order(float *restrict larger, float *restrict smaller)
{
    EACH_BLOCK(b)
    {
        float high = most(larger[b], smaller[b]);

        smaller[b] = least(larger[b], smaller[b]);
        larger[b] = high;
    }
}

/* Sorts each column, largest first. A bitonic network makes the same comparisons for all. */
INLINE void ternary_sort(float rows[TERNARY_VALUES][TERNARY_BATCH])
{
    for (size_t size = 2; size <= TERNARY_VALUES; size *= 2) {
        for (size_t first = 0; first < TERNARY_VALUES; first += size) {
            for (size_t i = 0; i < size / 2; i++)
                ternary_order(rows[first + i], rows[first + size - 1 - i]);
        }
        for (size_t step = size / 4; step > 0; step /= 2) {
            for (size_t pair = 0; pair < TERNARY_VALUES / 2; pair++) {
                size_t i = pair + (pair & -step);

                ternary_order(rows[i], rows[i + step]);
            }
        }
    }
}

/*
 * If the k largest magnitudes are those that do not become 0, the best scale is their mean, and it
 * takes their sum times that mean off the error. Every k is tried.
 */
INLINE void ternary_fit(const float *values, size_t blocks, float scales[TERNARY_BATCH])
{
    _Alignas(32) float rows[TERNARY_VALUES][TERNARY_BATCH] = {{0}};
    float sums[TERNARY_BATCH] = {0};
    float gains[TERNARY_BATCH] = {0};

    for (size_t b = 0; b < blocks && b < TERNARY_BATCH; b++) {
        for (size_t i = 0; i < TERNARY_VALUES; i++)
            rows[i][b] = fabsf(values[b * TERNARY_VALUES + i]);
    }
    ternary_sort(rows);
    EACH_BLOCK(b) scales[b] = 0;
    for (int k = 1; k <= TERNARY_VALUES; k++) {
        EACH_BLOCK(b)
        {
            sums[b] += rows[k - 1][b];

            float mean = sums[b] / (float)k;

            scales[b] = sums[b] * mean > gains[b] ? mean : scales[b];
            gains[b] = most(sums[b] * mean, gains[b]);
        }
    }
}

/* Digits 0, 1 and 2 stand for -scale, 0 and scale. Each value takes the nearest. */
INLINE bool ternary_digits(const float *values, float scale, uint16_t *stored, uint8_t *digits)
{
    bool fits = store_half(stored, scale);
    float threshold = half_to_float(*stored) / 2;

    for (size_t i = 0; i < TERNARY_VALUES; i++)
        digits[i] = (uint8_t)(1 + (values[i] > threshold) - (values[i] < -threshold));
    return fits;
}

/* Each byte takes `depth` digits, `count` apart, as a fraction that is rounded up. */
INLINE void tq1_0_pack(const uint8_t *digits, size_t count, size_t depth, uint8_t *bytes)
{
    for (size_t i = 0; i < count; i++) {
        uint16_t number = 0;

        for (size_t place = 0; place < depth; place++)
            number = (uint16_t)(number + digits[place * count + i] * tq1_0_powers[4 - place]);
        bytes[i] = (uint8_t)((uint16_t)(number * 256 + 242) / 243);
    }
}

INLINE bool tq1_0_encode(const float *values, float scale, struct tq1_0_block *block)
{
    uint8_t digits[TERNARY_VALUES];
    bool fits = ternary_digits(values, scale, &block->scale, digits);

    tq1_0_pack(digits, sizeof block->wide, 5, block->wide);
    tq1_0_pack(digits + 160, sizeof block->narrow, 5, block->narrow);
    tq1_0_pack(digits + 240, sizeof block->last, 4, block->last);
    return fits;
}

INLINE bool tq2_0_encode(const float *values, float scale, struct tq2_0_block *block)
{
    uint8_t runs[2][4][RUN];
    bool fits = ternary_digits(values, scale, &block->scale, (uint8_t *)runs);

    for (size_t half = 0; half < 2; half++) {
        for (size_t i = 0; i < RUN; i++)
            block->pairs[half][i] = (uint8_t)(runs[half][0][i] | runs[half][1][i] << 2 |
                                              runs[half][2][i] << 4 | runs[half][3][i] << 6);
    }
    return fits;
}

/* Each value keeps its sign, and the best scale for that is the mean magnitude. */
INLINE bool q1_0_encode(const float *values, struct q1_0_block *block)
{
    uint8_t signs[BINARY_VALUES];

    for (size_t i = 0; i < BINARY_VALUES; i++)
        signs[i] = values[i] >= 0;
    for (size_t i = 0; i < sizeof block->bits; i++)
        ((uint8_t *)block->bits)[i] = lowest_bits(load_u64(signs + 8 * i));

    float sums[8] = {0};
    float sum = 0;

    for (size_t at = 0; at < BINARY_VALUES; at += 8) {
#pragma omp simd
        for (size_t i = 0; i < 8; i++)
            sums[i] += fabsf(values[at + i]);
    }
    for (size_t i = 0; i < 8; i++)
        sum += sums[i];
    return store_half(&block->scale, sum / BINARY_VALUES);
}
