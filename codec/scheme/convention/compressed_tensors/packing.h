/*
 * How compressed-tensors packs integers in I32 words, from the low bits up and offset by half their
 * range: codes along a row, and zero points down a column. Up to its version 0.17 a word held whole
 * codes only, which leaves gaps at 3, 5, 6 and 7 bits. Since then a code may straddle two words.
 */
#pragma once

#include "codec/scheme/matrix.h"

/* Whether the stored codes have the shape that the matrix needs. */
bool qfs_compressed_packing_fits(const struct qfs_matrix *matrix, bool may_have_gaps);

/* Makes a tiled matrix that fits read its codes, and its offsets if they are I32, as packed. */
bool qfs_compressed_unpack(struct qfs_plan *plan, struct qfs_matrix *matrix, bool may_have_gaps,
                           GError **error);
