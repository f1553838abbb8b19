/*
 * cuBLAS's "swizzled" order of block scales, a byte each: tiles of 128 rows by 4 groups, in each of
 * which rows 32 apart lie together. The grid is padded to whole tiles.
 */
#pragma once

#include "codec/scheme/matrix.h"

/* Whether the scales of a matrix with groups of `group` values have the size of such a grid. */
bool qfs_tiles_fit(const struct qfs_matrix *matrix, uint64_t group);

/* Tiles the matrix with such groups, and has it read its scales as `type`, in that order. */
bool qfs_tiles_apply(struct qfs_plan *plan, struct qfs_matrix *matrix, uint64_t group,
                     const char *type, GError **error);
