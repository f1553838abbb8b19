/* Transposes matrices in memory. */
#pragma once

#include "codec/tensor/transpose/transposition.h"

void qfs_transpose(const struct qfs_transposition *what);

/* The same, for a few hundred bytes of each of many long rows. It is no faster for packed codes. */
void qfs_transpose_into_band(const struct qfs_transposition *what);

/* How far apart to put rows of this size that are to be transposed, so that none evicts the next.
 */
static inline size_t qfs_transpose_pitch(size_t row_bytes)
{
    return row_bytes % 128 == 0 ? row_bytes + 64 : row_bytes;
}

/* Writes the `columns` by `rows` transpose of a dense matrix of 32-bit words. */
void qfs_transpose_words(const void *from, size_t rows, size_t columns, void *to);

/* Transposes each column of eight rows of words as a square of nibbles, lowest first. */
void qfs_transpose_nibbles(const void *from, size_t from_stride, size_t columns, void *to);
