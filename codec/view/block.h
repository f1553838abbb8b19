/*
 * A block is the output of one job. Blocks are cut from the start of their recipe, so equal tensors
 * in different files give equal jobs.
 */
#pragma once

#include "codec/view/view.h"

enum {
    QFS_BLOCK_BYTES_MAX = QFS_JOB_VALUES_MAX * 2,
    /* No unit of any kernel is longer, so a trimmed block exceeds its range by less. */
    QFS_BLOCK_MARGIN = 4096,
};

struct qfs_block {
    const struct qfs_extent *extent;
    size_t index;    /* among the view's blocks */
    uint64_t offset; /* in the view */
    size_t size;
};

/* The block that holds a byte of an extent that has blocks. */
struct qfs_block qfs_block_at(const struct qfs_extent *extent, uint64_t offset);

/* The least of a block that covers its bytes between two offsets of the view. */
struct qfs_block qfs_block_trim(struct qfs_block block, uint64_t start, uint64_t end);

/* Its position in its recipe. */
uint64_t qfs_block_first_value(const struct qfs_block *block);

struct qfs_job qfs_block_job(const struct qfs_block *block);
