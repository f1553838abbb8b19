/*
 * Each row of a transposed matrix takes a value from every stored row. So it is decoded in *bands*
 * of its rows, each from one strip of the stored matrix.
 */
#pragma once

#include "codec/tensor/strips.h"
#include "codec/view/view.h"

enum {
    QFS_BAND_BYTES_MAX = QFS_BAND_VALUES_MAX * 2,
};

struct qfs_band {
    struct qfs_range range; /* in the view */
    size_t width, height;   /* of the stored columns that it is made of */
    size_t strip_width;     /* more than `width` if only whole rows can be decoded */
    size_t skipped;         /* then, the columns before the band's */
    size_t halves;
    /* Those columns, row by row. If there are two halves, each has half of the rows. */
    struct qfs_recipe strips[2];
    struct qfs_strips operands[2][QFS_OPERANDS_MAX];
};

/*
 * Sets up the band that holds a byte of a transposed extent. It must then stay where it is.
 * `serial` stands for the extent, and leaves the lowest three bits free for the operands.
 */
void qfs_band_find(struct qfs_band *band, const struct qfs_extent *extent, uint64_t offset,
                   uint64_t serial);

/*
 * Moves `count` rows, from row `first` on, to their places in the band. Both are multiples of the
 * halves, and `rows` has those of the first strip and then those of the second.
 */
void qfs_band_place(const struct qfs_band *band, const uint16_t *rows, size_t first, size_t count,
                    uint16_t *output);
