/* Tensor shapes, outermost dimension first as in PyTorch. */
#pragma once

#include "codec/base/json.h"
#include "codec/base/limits.h"

struct qfs_shape {
    uint32_t rank;
    uint64_t dims[QFS_RANK_MAX];
};

/* Adds an innermost dimension. */
bool qfs_shape_append(struct qfs_shape *shape, uint64_t dim, GError **error);

bool qfs_shape_from_json(struct qfs_shape *shape, const cJSON *list, GError **error);

/* The number of values, or QFS_SIZE_OVERFLOW. */
uint64_t qfs_shape_values(const struct qfs_shape *shape);

/* Appends the shape as a JSON list. */
void qfs_shape_print(const struct qfs_shape *shape, GString *text);
