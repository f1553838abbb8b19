/*
 * Makes tensors out of others, by changing only their recipes. Errors say what is wrong with the
 * tensor, and leave naming it to the caller. After one, the tensor is fit only to be freed.
 */
#pragma once

#include "codec/scheme/recipe.h"

struct qfs_tensor *qfs_tensor_copy(const struct qfs_tensor *tensor, const char *name);

/* The shape must have as many values as the tensor. */
bool qfs_tensor_reshape(struct qfs_tensor *tensor, const struct qfs_shape *shape, GError **error);

/* As many of its values, from number `first` on, as fill the given shape. */
struct qfs_tensor *qfs_tensor_part(const struct qfs_tensor *tensor, const char *name,
                                   uint64_t first, const struct qfs_shape *shape, GError **error);

/* Joins the rows of `more` on below those of `tensor`. */
bool qfs_tensor_append(struct qfs_tensor *tensor, const struct qfs_tensor *more, GError **error);

/*
 * Undoes llama.cpp's order of rows within each attention head, in which the two halves of a head
 * alternate. The rows of a vector are its values.
 */
bool qfs_tensor_unweave_heads(struct qfs_tensor *tensor, uint64_t heads, GError **error);

/* Exchanges the last two dimensions. */
bool qfs_tensor_transpose(struct qfs_tensor *tensor, GError **error);

/*
 * Doubles the last dimension: the values of `tensor` become the even ones, and those of `odd` the
 * rest. The two have one shape, and are both transposed, or both of plain numbers.
 */
bool qfs_tensor_interleave(struct qfs_tensor *tensor, const struct qfs_tensor *odd, GError **error);

/* Adds a constant to each value of a tensor that is stored as F32, before it is rounded. */
bool qfs_tensor_shift(struct qfs_tensor *tensor, float amount, GError **error);

/* The one recipe of a BF16 tensor whose values are in their stored order, with a kernel to run. */
bool qfs_tensor_sole_recipe(const struct qfs_tensor *tensor, struct qfs_recipe *recipe,
                            GError **error);
