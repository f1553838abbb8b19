/* Stored numbers of any dtype as floats: for scales and settings, which kernels take as F32. */
#pragma once

#include "codec/container/container.h"

/* `bytes` need no alignment. Returns false, for any `count`, if the type is not a real number. */
bool qfs_numbers_to_floats(const struct qfs_dtype *type, const void *bytes, size_t count,
                           float *floats);

/* Reads a tensor with a number for each expert. The caller frees the result. */
float *qfs_stored_numbers(const struct qfs_stored *stored, GError **error);

bool qfs_stored_first_number(const struct qfs_stored *stored, float *number, GError **error);

/* Reads a tensor that should hold one number. */
bool qfs_stored_number(const struct qfs_stored *stored, float *number, GError **error);
