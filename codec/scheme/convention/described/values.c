/*
 * The general way to decode a described weight: as F32, a window at a time, for a kernel to round.
 * Indices are checked again as they are read, since the file may have been written to.
 */
#include "codec/scheme/convention/described/weight.h"

#include "codec/base/size.h"

#include <string.h>

/* Each "row" of it is one value, so that any range is made in place. */
struct values {
    struct qfs_derived derived;
    struct qfs_described weight;
};

static bool unpack(const struct qfs_described *weight, struct qfs_window window,
                   const float *levels, float *values, GError **error)
{
    uint32_t bits = weight->code.bits;
    size_t skipped = window.column * bits % 8;
    struct qfs_window bytes = {window.row, window.column * bits / 8, window.rows,
                               qfs_size_divide_up(skipped + window.columns * bits, 8)};
    g_autofree uint8_t *streams = g_malloc(qfs_window_size(bytes));

    if (!qfs_table_read(&weight->codes, bytes, streams, error))
        return false;
    for (size_t row = 0; row < window.rows; row++) {
        const uint8_t *stream = streams + row * bytes.columns;

        for (size_t i = 0, bit = skipped; i < window.columns; i++, bit += bits) {
            unsigned pair = stream[bit / 8] | (unsigned)stream[(bit + bits - 1) / 8] << 8;

            *values++ = levels[pair >> bit % 8 & ((1U << bits) - 1)];
        }
    }
    return true;
}

static bool look_up_scalars(const struct qfs_described *weight, struct qfs_window window,
                            const float *restrict book, float *restrict values, GError **error)
{
    size_t count = qfs_window_size(window);
    g_autofree uint32_t *indices = g_new(uint32_t, count);

    for (uint32_t level = 0; level < weight->levels; level++) {
        if (!qfs_table_read_indices(&weight->codes, window, weight->sizes[level], indices, error))
            return false;
        for (size_t i = 0; level == 0 && i < count; i++)
            values[i] = book[indices[i]];
        for (size_t i = 0; level > 0 && i < count; i++)
            values[i] += book[indices[i]];
        window.row += weight->rows;
        book += weight->entries;
    }
    return true;
}

/* Inlined with a constant `length`, each copy is one move. */
static inline void copy_vectors(const float *book, const uint32_t *indices, size_t count,
                                size_t length, float *values)
{
    for (size_t i = 0; i < count; i++)
        memcpy(values + i * length, book + indices[i] * length, length * sizeof(float));
}

/* `count` values, of which the first is number `skipped` of its vector. */
static void spell_vectors(const float *book, const uint32_t *indices, size_t length, size_t skipped,
                          size_t count, float *values)
{
    size_t head = MIN(length - skipped, count);
    size_t whole = (count - head) / length;
    size_t tail = (count - head) % length;

    memcpy(values, book + indices[0] * length + skipped, head * sizeof(float));
    if (length == 2)
        copy_vectors(book, indices + 1, whole, 2, values + head);
    else if (length == 4)
        copy_vectors(book, indices + 1, whole, 4, values + head);
    else if (length == 8)
        copy_vectors(book, indices + 1, whole, 8, values + head);
    else
        copy_vectors(book, indices + 1, whole, length, values + head);
    if (tail)
        memcpy(values + count - tail, book + indices[1 + whole] * length, tail * sizeof(float));
}

static bool look_up_vectors(const struct qfs_described *weight, struct qfs_window window,
                            const float *book, float *values, GError **error)
{
    struct qfs_window vectors = qfs_window_of_groups(window, weight->length);
    g_autofree uint32_t *indices = g_new(uint32_t, qfs_window_size(vectors));

    if (!qfs_table_read_indices(&weight->codes, vectors, weight->entries, indices, error))
        return false;
    for (size_t row = 0; row < window.rows; row++)
        spell_vectors(book, indices + row * vectors.columns, weight->length,
                      window.column % weight->length, window.columns,
                      values + row * window.columns);
    return true;
}

static bool read_unscaled(const struct qfs_described *weight, struct qfs_window window,
                          const float *levels, float *values, GError **error)
{
    if (weight->kind == QFS_DESCRIBED_NUMBERS)
        return qfs_table_read_floats(&weight->codes, window, values, error);
    if (weight->kind == QFS_DESCRIBED_PACKED)
        return unpack(weight, window, levels, values, error);
    return (weight->length > 1 ? look_up_vectors : look_up_scalars)(weight, window, levels, values,
                                                                    error);
}

/* `bins` is NULL, or says which of its group's scales each value takes. */
static void multiply_groups(const struct qfs_described *weight, struct qfs_window window,
                            const float *restrict scales, const uint32_t *restrict bins,
                            float *restrict values)
{
    size_t first_size = weight->group - window.column % weight->group;

    for (size_t at = 0, row_end = window.columns; at < qfs_window_size(window);
         row_end += window.columns) {
        for (size_t size = first_size; at < row_end; size = weight->group) {
            size_t end = MIN(at + size, row_end);
            float scale = scales[0] * weight->factor;

            if (bins) {
                for (size_t i = at; i < end; i++)
                    values[i] *= scales[bins[i]];
            } else {
#pragma GCC unroll 4
                for (size_t i = at; i < end; i++)
                    values[i] *= scale;
            }
            scales += weight->bins;
            at = end;
        }
    }
}

static bool scale(const struct qfs_described *weight, struct qfs_window window,
                  float *restrict values, GError **error)
{
    struct qfs_window groups = qfs_window_of_groups(window, weight->group);
    size_t count = qfs_window_size(window);

    groups.column *= weight->bins;
    groups.columns *= weight->bins;

    g_autofree float *scales = g_new(float, qfs_window_size(groups));
    g_autofree uint32_t *bins = weight->bin_indices.type ? g_new(uint32_t, count) : NULL;
    float factor = weight->factor;

    if (!qfs_table_read_floats(&weight->scales, groups, scales, error) ||
        (bins && !qfs_table_read_indices(&weight->bin_indices, window, weight->bins, bins, error)))
        return false;
    if (bins || weight->group > 1) {
        multiply_groups(weight, window, scales, bins, values);
        return true;
    }
    for (size_t i = 0; i < count; i++)
        values[i] *= scales[i] * factor;
    return true;
}

/* What codes or indices stand for. */
static float *read_levels(const struct qfs_described *weight, GError **error)
{
    uint32_t codes = weight->kind == QFS_DESCRIBED_PACKED ? 1U << weight->code.bits : 0;
    g_autofree float *levels = g_malloc(MAX(weight->books.size, (UINT8_MAX + 1) * sizeof(float)));

    for (uint32_t code = 0; code < codes; code++)
        levels[code] = qfs_code_level(weight->code, code);
    if (weight->books.source &&
        !qfs_place_read(&weight->books, levels, weight->books.size, 0, error))
        return NULL;
    return g_steal_pointer(&levels);
}

/* A weight's buffers may lie in several shards. */
static bool verify_others(const struct qfs_described *weight, GError **error)
{
    const struct qfs_source *sources[] = {
        weight->books.source, weight->scales.place.source, weight->bin_indices.place.source,
        weight->outlier_positions.place.source, weight->outlier_values.place.source};

    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (sources[i] && sources[i] != weight->codes.place.source &&
            !qfs_source_verify(sources[i], error))
            return false;
    }
    return true;
}

static bool derive(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct qfs_described *weight = &((const struct values *)derived)->weight;
    g_autofree float *levels = read_levels(weight, error);

    if (!levels)
        return false;
    for (uint64_t done = 0; done < count;) {
        struct qfs_window window = qfs_window_at(first + done, first + count, weight->columns);
        float *values = (float *)rows + done;

        if (!read_unscaled(weight, window, levels, values, error) ||
            (weight->scales.type && !scale(weight, window, values, error)))
            return false;
        done += qfs_window_size(window);
    }
    return qfs_described_put_outliers(weight, first, count, rows, error) &&
           verify_others(weight, error);
}

const struct qfs_derived *qfs_described_values(struct qfs_plan *plan,
                                               const struct qfs_described *weight)
{
    struct values values = {
        {derive, weight->codes.place, weight->rows * weight->columns, sizeof(float)}, *weight};

    return qfs_plan_keep(plan, &values.derived, sizeof values);
}
