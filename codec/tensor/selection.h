/*
 * Values that are picked and put together from those of a view's tensors. Edits of recipes keep
 * quantized blocks whole; these move single floats, so they suit any source, and serve to write.
 *
 * Selections never change. Each is added to `owner`, an array whose elements it frees with
 * g_free().
 */
#pragma once

#include "codec/tensor/recipe.h"

struct qfs_selection;

uint64_t qfs_selection_count(const struct qfs_selection *selection);

/* Whether neighbours come from far apart, so that it should be read in long stretches. */
bool qfs_selection_transposes(const struct qfs_selection *selection);

const struct qfs_selection *qfs_selection_tensor(GPtrArray *owner, const struct qfs_tensor *tensor);

/* A copy of `values`; zeros if that is NULL. */
const struct qfs_selection *qfs_selection_floats(GPtrArray *owner, const float *values,
                                                 uint64_t count);

/* Of each `period` values, the `length` from number `first` on. */
const struct qfs_selection *qfs_selection_cut(GPtrArray *owner, const struct qfs_selection *from,
                                              uint64_t period, uint64_t first, uint64_t length);

/* Turns each matrix of `rows` by `columns` entries into its transpose. An entry is `run` values. */
const struct qfs_selection *qfs_selection_transpose(GPtrArray *owner,
                                                    const struct qfs_selection *from, uint64_t rows,
                                                    uint64_t columns, uint64_t run);

/* `parts` end to end. */
const struct qfs_selection *qfs_selection_join(GPtrArray *owner, const GPtrArray *parts);

typedef float qfs_value_fn(float value, float constant);

const struct qfs_selection *qfs_selection_apply(GPtrArray *owner, const struct qfs_selection *from,
                                                qfs_value_fn *function, float constant);

struct qfs_selection_source {
    bool (*read)(void *context, const struct qfs_tensor *tensor, uint64_t first, size_t count,
                 float *values, GError **error);
    void *context;
};

bool qfs_selection_read(const struct qfs_selection *selection, struct qfs_selection_source source,
                        uint64_t first, size_t count, float *values, GError **error);
