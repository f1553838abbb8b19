/* Transposes matrices in memory, a tile at a time. */
#pragma once

#include <stddef.h>

/* Writes the `columns` by `rows` transpose of a dense matrix of 32-bit words. */
void qfs_transpose_words(const void *from, size_t rows, size_t columns, void *to);
