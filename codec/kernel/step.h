/*
 * Steps: the work around jobs that is slow on a CPU and nothing to a GPU, such as a transposition.
 * Like a job, a step is plain data. Its places are offsets in the device's memory, each aligned to
 * what it holds, and its strides are in bytes. gpu/steps.h carries steps out.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    /* The most that one upload may hold. */
    QFS_UPLOAD_MAX = 16 << 20,
};

/* `from` is a matrix of `rows` by `columns`. */
enum qfs_step_kind {
    /* to[column][row] = from[row][column], with `parameter` bytes from one value of `to` on. */
    QFS_STEP_TRANSPOSE_16,
    QFS_STEP_TRANSPOSE_32,
    /* Likewise, in whole words. Nibble i of `parameter` is the place of column i in its word. */
    QFS_STEP_TRANSPOSE_NIBBLES,
    /* to[row][j] = the sum of from[row][k] * with[j][k] in the order of k, for j < `parameter`. */
    QFS_STEP_MULTIPLY,
    /* The rest take `columns` values in one row. to[i] = with[from[i]], of bytes to F32. */
    QFS_STEP_LOOK_UP,
    /* hadamard_four() on all of `to`, with a stride of `parameter` values. */
    QFS_STEP_HADAMARD,
    /* to[i] times, or divided by, with[i / parameter]. */
    QFS_STEP_SCALE,
    QFS_STEP_DIVIDE,
};

struct qfs_step {
    uint32_t kind; /* enum qfs_step_kind */
    uint32_t rows, columns;
    uint32_t from, from_stride;
    uint32_t to, to_stride;
    uint32_t with;
    uint32_t parameter;
};

/* A device does what it is given in order. Its faults are its owner's concern. */
struct qfs_step_queue {
    /* Memory for the caller to fill before its next call, whose bytes will then be at `to`. */
    void *(*upload)(struct qfs_step_queue *queue, size_t size, uint32_t to);
    void (*add)(struct qfs_step_queue *queue, const struct qfs_step *step);
};
