/* The edits that a rule may make to one tensor. */
#pragma once

#include "codec/tensor/recipe.h"

/* They are made in this order. */
enum qfs_edit {
    QFS_TRANSPOSE = 1 << 0,      /* the last two dimensions */
    QFS_CHANNELS_FIRST = 1 << 1, /* the last dimension becomes the second */
    QFS_FLATTEN = 1 << 2,        /* the matrices of a stack become one */
    QFS_LESS_ONE = 1 << 3,       /* from each value */
    QFS_AS_VECTOR = 1 << 4,      /* of the shape [N] */
    QFS_AS_3D_VECTOR = 1 << 5,   /* of the shape [1, 1, N] */
};

/* Errors leave naming the tensor to the caller. After one, it is fit only to be freed. */
bool qfs_tensor_edit(struct qfs_tensor *tensor, unsigned edits, GError **error);
