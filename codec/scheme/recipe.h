/* Tensors as a view shows them, and how to make their bytes. */
#pragma once

#include "codec/container/container.h"
#include "codec/kernel/job.h"

/* Where an operand starts. */
struct qfs_span {
    const struct qfs_source *source;
    uint64_t offset;
};

/* A stretch of a tensor's values. Each operand has as many bytes as the method's rate needs. */
struct qfs_recipe {
    bool verbatim; /* operand 0 holds the very bytes, and there is no method */
    struct qfs_method method;
    struct qfs_span operands[QFS_OPERANDS_MAX];
    uint64_t values;
};

struct qfs_tensor {
    char *name;
    const char *format; /* how it is stored, for people; a static string */
    const struct qfs_dtype *type;
    struct qfs_shape shape;
    uint64_t stored_size; /* companions included */
    GArray *recipes;      /* of struct qfs_recipe, end to end */
};

/* A tensor with no recipes yet. */
struct qfs_tensor *qfs_tensor_new(const char *name, const char *format,
                                  const struct qfs_dtype *type, const struct qfs_shape *shape);
void qfs_tensor_free(struct qfs_tensor *tensor);

/* The bytes that it takes in a view. */
uint64_t qfs_tensor_size(const struct qfs_tensor *tensor);
