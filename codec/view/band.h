/*
 * Each row of a transposed matrix takes a value from every stored row. So it is decoded in *bands*:
 * as many of its rows as keep the reads of the source long, and read each byte of it once.
 */
#pragma once

#include "codec/view/view.h"

enum {
    QFS_BAND_BYTES_MAX = QFS_BAND_VALUES_MAX * 2,
};

struct qfs_band {
    struct qfs_range range; /* in the view */
    size_t width, height;   /* of the stored columns that it is made of */
    size_t strands;
    struct qfs_recipe
        strips[2]; /* those columns, row by row; if two, they give a row each in turn */
};

/* The band that holds a byte of a transposed extent. */
struct qfs_band qfs_band_at(const struct qfs_extent *extent, uint64_t offset);

/* The least of a band that covers its bytes between two offsets of the view. */
struct qfs_band qfs_band_trim(const struct qfs_extent *extent, uint64_t start, uint64_t end);

/*
 * Moves `count` rows, from row `first` on, to their places in the band. Both are multiples of the
 * strands, and `rows` has those of the first strip and then those of the second.
 */
void qfs_band_place(const struct qfs_band *band, const uint16_t *rows, size_t first, size_t count,
                    uint16_t *output);
