/*
 * Makes tensors out of others, by changing only their recipes. Errors say what is wrong with the
 * tensor, and leave naming it to the caller. After one, the tensor is fit only to be freed.
 */
#pragma once

#include "codec/tensor/reworked.h"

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

/* The reverse, for the first `rows` rows of each head. */
bool qfs_tensor_weave_heads(struct qfs_tensor *tensor, uint64_t heads, uint64_t rows,
                            GError **error);

/*
 * Takes one dimension as `outer` groups of `inner` equal runs, and makes it `inner` groups: the
 * first run of each old group, then the second of each, and so on.
 */
bool qfs_tensor_regroup(struct qfs_tensor *tensor, uint32_t axis, uint64_t outer, uint64_t inner,
                        GError **error);

/*
 * Exchanges the last two dimensions. A matrix may be stored as two halves of its rows. Like every
 * edit below that moves or changes values, it gives an F32 tensor the view's float type.
 */
bool qfs_tensor_transpose(struct qfs_tensor *tensor, GError **error);

/*
 * Doubles the last dimension: the values of `tensor` become the even ones, and those of `odd` the
 * rest. The two have one shape, and are both transposed, or both of plain numbers.
 */
bool qfs_tensor_interleave(struct qfs_tensor *tensor, const struct qfs_tensor *odd, GError **error);

/* Adds a constant to each value of a tensor that is stored as F32, before it is rounded. */
bool qfs_tensor_shift(struct qfs_tensor *tensor, float amount, GError **error);

/* Puts one value, in any shape, in the place of those of a tensor that is not empty. */
void qfs_tensor_fill(struct qfs_tensor *tensor, float value, const struct qfs_shape *shape);

/* Lets a tensor that is stored as F16 or BF16 be shifted too. */
bool qfs_tensor_widen(struct qfs_tensor *tensor, GError **error);

/*
 * Undoes a function of plain floats, in their stored order. An x that was a bf16 comes back
 * exactly, unless it is below about 1e-4 in size. Reading a value that no x gives fails.
 */
bool qfs_tensor_revalue(struct qfs_tensor *tensor, enum qfs_revaluing revaluing, GError **error);

/* Gives an F32 tensor the view's float type, and leaves any other as it is. */
void qfs_tensor_narrow(struct qfs_tensor *tensor);

/* The reverse, for a tensor whose values are stored as F32, even if moved or shifted. */
void qfs_tensor_keep_f32(struct qfs_tensor *tensor);

/* Decodes a small floating tensor, such as a table of settings, to unrounded floats. */
GArray *qfs_tensor_floats(const struct qfs_tensor *tensor, GError **error);
