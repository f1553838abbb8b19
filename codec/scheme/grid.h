/* A table with a number for each block of a matrix, as scales and zero points are stored. */
#pragma once

#include "codec/scheme/plan.h"

struct qfs_grid;

/*
 * Writes `count` numbers down a column of a grid, from row `first` on, out of all the `bytes` of
 * its tensor. In a stack, the rows and the bytes are those of one matrix.
 */
typedef void qfs_grid_pick_fn(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t column,
                              uint64_t first, uint64_t count, float *numbers);

struct qfs_grid {
    const struct qfs_stored *stored;    /* NULL if there is none; not kept, so not for `pick` */
    const char *type;                   /* what its bytes are, if not what its dtype says */
    bool is_transposed;                 /* it is stored column by column */
    const struct qfs_derived *unpacked; /* unless NULL: makes its bytes, row after row */
    uint64_t repeats;                   /* unless 0: it is read so many times over, in a cycle */
    /* For any other layout. Its scheme must have checked that the tensor is long enough. */
    qfs_grid_pick_fn *pick;
    uint32_t parameter; /* for `pick` */
    /* Each number is multiplied by the first and divided by the second, unless that is NULL. */
    const float *times, *over;
    const float *times_each; /* unless NULL: a factor for each matrix, kept by the plan */

    /* qfs_grid_derive() sets these. */
    uint64_t rows, columns;
};

/* How a grid lies over a stack of matrices. The last block of a row or a column may be partial. */
struct qfs_tiling {
    uint64_t matrices, rows, columns;
    uint64_t block_rows, block_columns;
};

uint64_t qfs_tiling_grid_rows(const struct qfs_tiling *tiling);
uint64_t qfs_tiling_grid_columns(const struct qfs_tiling *tiling);

/* How many values a kernel should take to share a scale. */
uint64_t qfs_tiling_group(const struct qfs_tiling *tiling);

/*
 * An operand with, for each row of the matrices, an F32 for every `group` columns, or for each of
 * the grid's columns if that is 0. With no tensor, each is `otherwise`.
 */
const struct qfs_derived *qfs_grid_derive(struct qfs_plan *plan, const struct qfs_grid *grid,
                                          const struct qfs_tiling *tiling, uint64_t group,
                                          float otherwise, const struct qfs_stored *codes,
                                          GError **error);
