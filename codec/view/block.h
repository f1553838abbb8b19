/*
 * A block is the output of one job, or one band of a transposed matrix. Blocks are cut from the
 * start of their recipe, so equal tensors in different files give equal blocks.
 */
#pragma once

#include "codec/tensor/band.h"
#include "codec/view/view.h"

enum {
    /* The output of a whole job, in a type of 16 bits. */
    QFS_BLOCK_BYTES_USUAL = 256 << 10,
    QFS_BLOCK_BYTES_MAX = QFS_BAND_VALUES_MAX * sizeof(float),
    /* No unit of any kernel is longer, so a trimmed block exceeds its range by less. */
    QFS_BLOCK_MARGIN = QFS_TRANSFORM_MAX * sizeof(float),
};

struct qfs_block {
    const struct qfs_extent *extent;
    size_t index;    /* among the view's blocks */
    uint64_t offset; /* in the view */
    size_t size;
};

/* The block that holds a byte of an extent that has blocks. */
struct qfs_block qfs_block_at(const struct qfs_extent *extent, uint64_t offset);

/* The last offset up to `near` that splits no block. Past the view's end, it is that end. */
uint64_t qfs_block_boundary(const struct qfs_view *view, uint64_t near);

static inline bool qfs_block_is_band(const struct qfs_block *block)
{
    return block->extent->recipe->transposed_from != 0;
}

/* The least of a block that can be made, and covers its bytes between two offsets of the view. */
struct qfs_block qfs_block_trim(struct qfs_block block, uint64_t start, uint64_t end);

/* For a block that is no band: its position in its recipe, and its job. */
uint64_t qfs_block_first_value(const struct qfs_block *block);
struct qfs_job qfs_block_job(const struct qfs_block *block);

/* For one that is: the whole band, and the part of it that the block puts at `output`. */
struct qfs_band qfs_block_band(const struct qfs_block *block);
struct qfs_band_target qfs_block_target(const struct qfs_block *block, void *output);
