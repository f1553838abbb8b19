/* Groups that take their levels from a codebook, of scalars or of vectors. */
#pragma once

#include "codec/encode/convention/described/loops.h"
#include "codec/encode/format/common.h"

enum {
    SUM_LANES = 8,
    RESIDUAL_TRIES = 4,
    SEARCH_LANES = 16,
    ORTHANTS = 1 << QFS_VECTOR_LENGTH,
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

INLINE uint32_t orthant_of(float x, float y, float z, float w)
{
    return float_bits(x) >> 31 | float_bits(y) >> 31 << 1 | float_bits(z) >> 31 << 2 |
           float_bits(w) >> 31 << 3;
}

/* A shorter entry is nearer than a longer to all of the orthant that their difference points into.
 */
static void prepare_vectors(struct qfs_vector_book *book)
{
    float *halves = book->half_squares;
    float axes[QFS_VECTOR_LENGTH][QFS_VECTOR_ENTRIES];

    for (size_t e = 0; e < QFS_VECTOR_ENTRIES; e++) {
        const float *c = book->entries[e].values;

        halves[e] = dot_product(c, 1, c, 0.5F, QFS_VECTOR_LENGTH);
        for (size_t a = 0; a < QFS_VECTOR_LENGTH; a++)
            axes[a][e] = c[a];
    }
    for (size_t e = 0; e < QFS_VECTOR_ENTRIES; e++) {
        const float *c = book->entries[e].values;
        int32_t beaten = 0;

        for (size_t i = 0; i < QFS_VECTOR_ENTRIES; i++)
            beaten |= (halves[i] < halves[e]) << orthant_of(axes[0][i] - c[0], axes[1][i] - c[1],
                                                            axes[2][i] - c[2], axes[3][i] - c[3]);
        book->beaten[e] = (uint16_t)beaten;
    }
}

/* Vectors of one orthant that are looked up together, and the entries that may be their nearest. */
struct batch {
    float axes[QFS_VECTOR_LENGTH][SEARCH_LANES];
    size_t places[SEARCH_LANES];
    size_t count, candidate_count;
    uint8_t candidates[QFS_VECTOR_ENTRIES];
};

/* The nearest is that for which half its square, less its product with the vector, is least. */
INLINE void look_up(const struct qfs_vector_book *book, struct batch *batch, uint8_t *indices)
{
    float best[SEARCH_LANES];
    int32_t found[SEARCH_LANES] = {0};

    for (size_t i = 0; i < SEARCH_LANES; i++)
        best[i] = INFINITY;
    for (size_t k = 0; k < batch->candidate_count; k++) {
        int32_t e = batch->candidates[k];
        const float *c = book->entries[e].values;

#pragma omp simd
        for (size_t i = 0; i < SEARCH_LANES; i++) {
            float distance =
                (book->half_squares[e] - batch->axes[0][i] * c[0] - batch->axes[1][i] * c[1]) -
                (batch->axes[2][i] * c[2] + batch->axes[3][i] * c[3]);
            int32_t better = e & -(int32_t)(distance < best[i]);

            found[i] = better > found[i] ? better : found[i];
            best[i] = least(best[i], distance);
        }
    }
    for (size_t i = 0; i < batch->count; i++)
        indices[batch->places[i]] = (uint8_t)found[i];
    batch->count = 0;
}

static void nearest_vectors(const struct qfs_vector_book *book, const float *vectors, size_t count,
                            uint8_t *indices)
{
    struct batch batches[ORTHANTS] = {0};

    for (size_t orthant = 0; orthant < ORTHANTS; orthant++) {
        size_t candidates = 0;

        for (size_t e = 0; e < QFS_VECTOR_ENTRIES; e++) {
            batches[orthant].candidates[candidates] = (uint8_t)e;
            candidates += !(book->beaten[e] >> orthant & 1);
        }
        batches[orthant].candidate_count = candidates;
    }
    for (size_t i = 0; i < count; i++) {
        const float *x = vectors + i * QFS_VECTOR_LENGTH;
        struct batch *batch = &batches[orthant_of(x[0], x[1], x[2], x[3])];

        for (size_t a = 0; a < QFS_VECTOR_LENGTH; a++)
            batch->axes[a][batch->count] = x[a];
        batch->places[batch->count++] = i;
        if (batch->count == SEARCH_LANES)
            look_up(book, batch, indices);
    }
    for (size_t orthant = 0; orthant < ORTHANTS; orthant++) {
        if (batches[orthant].count > 0)
            look_up(book, &batches[orthant], indices);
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
