/* The loops of squares.h, on vectors of two squares. */
#pragma once

#include "codec/tensor/transpose/transposition.h"

/* As transpose_squares() from the first row on. Without AVX2 it does nothing, and returns 0. */
size_t qfs_transpose_avx2(const struct qfs_transposition *what);
