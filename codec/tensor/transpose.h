/* Transposes matrices in memory, a tile at a time. */
#pragma once

#include <stddef.h>

/* Writes the `columns` by `rows` transpose of a dense matrix of 32-bit words. */
void qfs_transpose_words(const void *from, size_t rows, size_t columns, void *to);

/* The same, where the rows of each matrix begin so many bytes apart. */
void qfs_transpose_words_apart(const void *from, size_t from_stride, size_t rows, size_t columns,
                               void *to, size_t to_stride);

/* In eight dense rows of words, transposes each column as a square of nibbles, lowest first. */
void qfs_transpose_nibbles(void *words, size_t columns);
