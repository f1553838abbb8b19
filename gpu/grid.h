/*
 * What the host and a GPU kernel agree on. A kernel works inside one buffer, which begins with a
 * table of entries. Each row of its grid decodes one entry, and each four threads of a row decode
 * one part of one unit.
 */
#pragma once

#include "codec/kernel/job.h"

enum {
    QFS_RUN_THREADS = 4,
    QFS_BLOCK_THREADS = 256,
    QFS_OUTPUT_TYPES = QFS_OUTPUT_F32 + 1,
};

/* Offsets in the buffer count *lines*, so that a kernel's compiler knows their alignment. */
#define QFS_LINE ((size_t)QFS_SLICE_ALIGNMENT)

struct qfs_entry {
    struct qfs_job job;
    uint32_t input_line;
    uint32_t output_line;
};

/* Consecutive entries with the same kernel and output type. */
struct qfs_launch {
    uint32_t kernel; /* enum qfs_kernel */
    uint32_t output; /* enum qfs_output */
    uint32_t first_entry;
    uint32_t rows;
    uint32_t row_blocks; /* enough for the longest job */
};
