/*
 * Most conventions are codes times a scale, with an offset, under some packing. A scheme describes
 * its own here, and that picks the kernel and puts the operands in the order that it needs.
 */
#pragma once

#include "codec/kernel/code.h"
#include "codec/scheme/grid.h"

struct qfs_matrix {
    struct qfs_shape shape; /* in the view */
    /* Where these are 0: the shape's last two dimensions and the rest; one block for a matrix. */
    struct qfs_tiling tiling;

    struct qfs_code code;
    /* Row after row, each a stream with the lowest bits first that is padded to the same length. */
    const struct qfs_stored *codes;
    /*
     * For any other packing: makes such rows out of `codes`, each padded to whole bytes at least.
     */
    const struct qfs_derived *unpacked;

    struct qfs_grid scales;  /* 1 if there is no tensor */
    struct qfs_grid offsets; /* subtracted from the level, unless `adds_offsets` */
    bool adds_offsets;
    /* Unless NULL: I32, with the column of the grids that each column of the matrices takes. */
    const struct qfs_stored *groups;

    /* These are only for codes that are stored a byte each, with no offsets or `groups`. */
    bool divides;      /* by the scales */
    uint64_t rotation; /* unless 0: each so many codes of a row are rotated, as in computed.h */
};

/* Adds a float tensor. The scheme has claimed the stored ones; this checks their sizes. */
bool qfs_plan_add_matrix(struct qfs_plan *plan, const char *name, const char *format,
                         const struct qfs_matrix *matrix, GError **error);
