/* Groups that take their levels from a codebook, of scalars or of vectors. */
#pragma once

#include "codec/encode/convention/described/loops.h"
#include "codec/encode/format/common.h"

enum {
    SUM_LANES = 8,
    RESIDUAL_TRIES = 4,
    SEARCH_LANES = 32, /* vectors that are looked up together */
};

/* Of `a` times `factor`, and `b` times `b_factor`. The order of the sum is fixed. */
INLINE float dot_product(const float *a, float factor, const float *b, float b_factor, size_t count)
{
    float sums[SUM_LANES] = {0};
    size_t at = 0;

    for (; at + SUM_LANES <= count; at += SUM_LANES) {
#pragma omp simd
        for (size_t i = 0; i < SUM_LANES; i++)
            sums[i] += (a[at + i] * factor) * (b[at + i] * b_factor);
    }

    float sum =
        ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));

    for (; at < count; at++)
        sum += (a[at] * factor) * (b[at] * b_factor);
    return sum;
}

/* Gives `levels`, which were chosen under `scale`, the scale of least error, and returns that. */
INLINE uint16_t rescale(const float *values, size_t count, float scale, float *levels)
{
    float fitted = dot_product(values, reciprocal(scale), levels, 1, count) *
                   reciprocal(dot_product(levels, 1, levels, 1, count));

    scale = round_to_bf16(scale * fitted);
    for (size_t i = 0; i < count; i++)
        levels[i] *= scale;
    return float_to_bf16(scale);
}

/* It takes a group's extreme to 1, whatever its sign: then one end needs fewer entries. */
INLINE float scalar_scale(const float *values, size_t count)
{
    return round_to_bf16(extreme(values, (uint32_t)count));
}

INLINE void divide_by(const float *values, size_t count, float scale, float *restrict scaled)
{
    float inverse = reciprocal(scale);

    for (size_t i = 0; i < count; i++)
        scaled[i] = values[i] * inverse;
}

/* Takes the nearest entry off each residual, and adds it to the sum. */
INLINE void take_nearest(const float *restrict entries, size_t count, float *restrict residuals,
                         float *restrict sums, uint8_t *restrict indices)
{
    int32_t below[QFS_STRETCH_GROUP_MAX];

    for (size_t i = 0; i < count; i++) {
        below[i] = 0;
#pragma GCC unroll 16
        for (size_t e = 1; e < QFS_SCALAR_ENTRIES; e++)
            below[i] += residuals[i] > (entries[e - 1] + entries[e]) / 2;
    }
    for (size_t i = 0; i < count; i++) {
        indices[i] = (uint8_t)below[i];
        residuals[i] -= entries[below[i]];
        sums[i] += entries[below[i]];
    }
}

/* Encodes the group at `at`, with indices chosen under `scale`. Returns the scale to store. */
INLINE uint16_t encode_scalar_group(const struct qfs_stretch *stretch, size_t at, float scale,
                                    float *residuals)
{
    const struct qfs_scalar_books *books = stretch->book;
    size_t count = qfs_stretch_group(stretch, at);
    float *decoded = memset(stretch->decoded + at, 0, count * sizeof(float));

    divide_by(stretch->values + at, count, scale, residuals);
    for (size_t book = 0; book < books->count; book++)
        take_nearest(books->entries[book], count, residuals, decoded,
                     stretch->codes + book * stretch->plane_bytes + at);
    return rescale(stretch->values + at, count, scale, decoded);
}

/* What several books leave is chance, which the least change of scale draws anew. */
INLINE float luckiest_scale(const struct qfs_stretch *stretch, size_t at, float scale,
                            float *residuals)
{
    size_t count = qfs_stretch_group(stretch, at);
    float best = scale;
    float least_error = INFINITY;

    for (int step = 0; step < RESIDUAL_TRIES; step++) {
        float tried = bf16_to_float((uint16_t)(float_to_bf16(scale) + step));

        encode_scalar_group(stretch, at, tried, residuals);

        float error = dot_product(residuals, 1, residuals, 1, count);

        best = error < least_error && reciprocal(tried) != 0 ? tried : best;
        least_error = least(error, least_error);
    }
    return best;
}

static void encode_scalars(const struct qfs_stretch *stretch)
{
    float residuals[QFS_STRETCH_GROUP_MAX];
    uint16_t *stored = stretch->scales;

    for (size_t at = 0; at < stretch->count; at += stretch->group) {
        float scale = scalar_scale(stretch->values + at, qfs_stretch_group(stretch, at));

        if (((const struct qfs_scalar_books *)stretch->book)->count > 1)
            scale = luckiest_scale(stretch, at, scale, residuals);
        *stored++ = encode_scalar_group(stretch, at, scale, residuals);
    }
}

/* A value's error counts with the square of its scale, so that is its weight. */
static void count_residuals(const struct qfs_stretch *stretch, struct qfs_histogram *histogram)
{
    const struct qfs_scalar_books *books = stretch->book;
    const float middle = (QFS_HISTOGRAM_BINS - 1) / 2.0F;
    float density = QFS_HISTOGRAM_BINS / (2 * histogram->reach);
    float residuals[QFS_STRETCH_GROUP_MAX];
    float sums[QFS_STRETCH_GROUP_MAX];
    int32_t bins[QFS_STRETCH_GROUP_MAX];
    uint8_t indices[QFS_STRETCH_GROUP_MAX];

    for (size_t at = 0; at < stretch->count; at += stretch->group) {
        size_t count = qfs_stretch_group(stretch, at);
        float scale = scalar_scale(stretch->values + at, count);
        double weight = (double)scale * scale;

        divide_by(stretch->values + at, count, scale, residuals);
        for (size_t book = 0; book < books->count; book++)
            take_nearest(books->entries[book], count, residuals,
                         memset(sums, 0, count * sizeof *sums), indices);
        for (size_t i = 0; i < count; i++)
            bins[i] = (int32_t)nearest_within(residuals[i] * density + middle, 0, 2 * middle);
        for (size_t i = 0; isfinite(weight) && i < count; i++) {
            struct qfs_bin *bin = &histogram->bins[bins[i]];

            *bin = (struct qfs_bin){bin->weight + weight, bin->sum + weight * residuals[i]};
        }
    }
}

/* The root of the mean square, which is taken under the peak so that it cannot overflow. */
static float vector_scale(const float *values, size_t count)
{
    float peak = largest_magnitude(values, (uint32_t)count);
    float inverse = reciprocal(peak);

    return peak * sqrtf(dot_product(values, inverse, values, inverse, count) / (float)count);
}

/* The nearest entry is that for which half its square, less its product with the vector, is least.
 */
static void nearest_vectors(const struct qfs_vector_book *book, const float *vectors, size_t count,
                            uint8_t *indices)
{
    float halves[QFS_VECTOR_ENTRIES];

    for (size_t e = 0; e < QFS_VECTOR_ENTRIES; e++)
        halves[e] = dot_product(book->entries[e].values, 1, book->entries[e].values, 0.5F,
                                QFS_VECTOR_LENGTH);
    for (size_t at = 0; at < count; at += SEARCH_LANES) {
        size_t lanes = count - at < SEARCH_LANES ? count - at : SEARCH_LANES;
        float x[QFS_VECTOR_LENGTH][SEARCH_LANES] = {{0}};
        float best[SEARCH_LANES];
        int32_t found[SEARCH_LANES] = {0};

        for (size_t i = 0; i < lanes * QFS_VECTOR_LENGTH; i++)
            x[i % QFS_VECTOR_LENGTH][i / QFS_VECTOR_LENGTH] = vectors[at * QFS_VECTOR_LENGTH + i];
        for (size_t i = 0; i < SEARCH_LANES; i++)
            best[i] = INFINITY;
        for (int32_t e = 0; e < QFS_VECTOR_ENTRIES; e++) {
            const float *c = book->entries[e].values;

#pragma omp simd
            for (size_t i = 0; i < SEARCH_LANES; i++) {
                float distance = (halves[e] - x[0][i] * c[0] - x[1][i] * c[1]) -
                                 (x[2][i] * c[2] + x[3][i] * c[3]);
                int32_t candidate = e & -(int32_t)(distance < best[i]);

                found[i] = candidate > found[i] ? candidate : found[i];
                best[i] = least(distance, best[i]);
            }
        }
        for (size_t i = 0; i < lanes; i++)
            indices[at + i] = (uint8_t)found[i];
    }
}

static void encode_vectors(const struct qfs_stretch *stretch)
{
    const struct qfs_vector_book *book = stretch->book;
    size_t vectors = (stretch->count + QFS_VECTOR_LENGTH - 1) / QFS_VECTOR_LENGTH;
    float *restrict decoded = stretch->decoded;
    uint16_t *stored = stretch->scales;

    memset(decoded + stretch->count, 0, sizeof(struct qfs_vector));
    for (size_t at = 0; at < stretch->count; at += stretch->group) {
        size_t count = qfs_stretch_group(stretch, at);
        float scale = round_to_bf16(vector_scale(stretch->values + at, count));

        divide_by(stretch->values + at, count, scale, decoded + at);
        *stored++ = float_to_bf16(scale);
    }
    nearest_vectors(book, decoded, vectors, stretch->codes);
    for (size_t i = 0; i < vectors; i++)
        memcpy(decoded + i * QFS_VECTOR_LENGTH, &book->entries[stretch->codes[i]],
               sizeof(struct qfs_vector));
    stored = stretch->scales;
    for (size_t at = 0; at < stretch->count; at += stretch->group, stored++)
        *stored = rescale(stretch->values + at, qfs_stretch_group(stretch, at),
                          bf16_to_float(*stored), decoded + at);
}
