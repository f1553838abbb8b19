/*
 * Makes tensors out of others, by changing only their recipes. Errors say what is wrong with the
 * tensor, and leave naming it to the caller. After one, the tensor is fit only to be freed.
 */
#pragma once

#include "codec/tensor/recipe.h"

struct qfs_tensor *qfs_tensor_copy(const struct qfs_tensor *tensor, const char *name);

/* The shape must have as many values as the tensor. */
bool qfs_tensor_reshape(struct qfs_tensor *tensor, const struct qfs_shape *shape, GError **error);

/* As many of its values, from number `first` on, as fill the given shape. */
struct qfs_tensor *qfs_tensor_part(const struct qfs_tensor *tensor, const char *name,
                                   uint64_t first, const struct qfs_shape *shape, GError **error);

/* Joins the rows of `more` on below those of `tensor`. */
bool qfs_tensor_append(struct qfs_tensor *tensor, const struct qfs_tensor *more, GError **error);

/*
 * Joins the rows of each matrix of `more` on below those of the same matrix of `tensor`. Either may
 * be one matrix, or a stack of them.
 */
bool qfs_tensor_append_to_each(struct qfs_tensor *tensor, const struct qfs_tensor *more,
                               GError **error);

/*
 * Undoes llama.cpp's order of rows within each attention head, in which the two halves of a head
 * alternate. The rows of a vector are its values.
 */
bool qfs_tensor_unweave_heads(struct qfs_tensor *tensor, uint64_t heads, GError **error);

/*
 * Exchanges the last two dimensions. A matrix may be stored as two halves of its rows. Like every
 * edit below that moves or changes values, it makes an F32 tensor BF16.
 */
bool qfs_tensor_transpose(struct qfs_tensor *tensor, GError **error);

/*
 * Doubles the last dimension: the values of `tensor` become the even ones, and those of `odd` the
 * rest. The two have one shape, and are both transposed, or both of plain numbers.
 */
bool qfs_tensor_interleave(struct qfs_tensor *tensor, const struct qfs_tensor *odd, GError **error);

/* Adds a constant to each value of a tensor that is stored as F32, before it is rounded. */
bool qfs_tensor_shift(struct qfs_tensor *tensor, float amount, GError **error);

/* Lets a tensor that is stored as F16 or BF16 be shifted too. */
bool qfs_tensor_widen(struct qfs_tensor *tensor, GError **error);

/* Makes an F32 tensor BF16, and leaves any other as it is. */
void qfs_tensor_narrow(struct qfs_tensor *tensor);

/* The reverse, for a tensor whose values are stored as F32, unchanged and in their order. */
void qfs_tensor_keep_f32(struct qfs_tensor *tensor);

/* The one recipe of a floating tensor whose values are in their stored order, with a kernel. */
bool qfs_tensor_sole_recipe(const struct qfs_tensor *tensor, struct qfs_recipe *recipe,
                            GError **error);
