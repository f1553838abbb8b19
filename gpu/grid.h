/*
 * What the host and a GPU kernel agree on. A kernel works inside one buffer, which has a table of
 * entries somewhere. Each row of its grid decodes one entry, and each four threads of a row decode
 * a few parts of units.
 */
#pragma once

#include "codec/kernel/job.h"
#include "codec/kernel/step.h"

enum {
    QFS_RUN_THREADS = 4,
    QFS_BLOCK_THREADS = 256,
    /* One part is too little for a thread: it would wait for its job longer than it works. */
    QFS_THREAD_PARTS = 4,
    QFS_BLOCK_PARTS = QFS_BLOCK_THREADS / QFS_RUN_THREADS * QFS_THREAD_PARTS,
    /* The columns that a thread transposes, or the rows that it multiplies. */
    QFS_STEP_SHARE = 8,
};

/* Offsets in the buffer count *lines*, so that a kernel's compiler knows their alignment. */
#define QFS_LINE ((size_t)QFS_SLICE_ALIGNMENT)

struct qfs_grid_entry {
    struct qfs_job job;
    uint32_t input_line;
    uint32_t output_line;
};

/* Consecutive entries with the same kernel and output type. */
struct qfs_launch {
    uint32_t kernel; /* enum qfs_kernel */
    uint32_t output; /* enum qfs_output */
    uint32_t table_line;
    uint32_t first_entry;
    uint32_t rows;
    uint32_t row_blocks; /* enough for the longest job */
};

static inline uint32_t qfs_step_threads(const struct qfs_step *step)
{
    switch ((enum qfs_step_kind)step->kind) {
    case QFS_STEP_TRANSPOSE_16:
    case QFS_STEP_TRANSPOSE_32:
        return step->rows * ((step->columns + QFS_STEP_SHARE - 1) / QFS_STEP_SHARE);
    case QFS_STEP_TRANSPOSE_NIBBLES:
        return step->rows / 8 * (step->columns / 8);
    case QFS_STEP_MULTIPLY:
        return step->parameter * ((step->rows + QFS_STEP_SHARE - 1) / QFS_STEP_SHARE);
    case QFS_STEP_HADAMARD:
        return step->columns / 4;
    default:
        return step->columns;
    }
}
