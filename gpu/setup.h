/* What qfs_gpu_new() fixes and tests vary. */
#pragma once

#include "gpu/backend.h"

enum {
    /* Less output than this is decoded by the CPU sooner than it could cross the bus. */
    QFS_GPU_WORTHWHILE_BYTES = 1 << 20,
};

struct qfs_gpu_setup {
    const struct qfs_backend *backend;
    int64_t idle_ms;  /* how long an unused card is held */
    int64_t retry_ms; /* how long a busy card is left alone */
};

struct qfs_gpu *qfs_gpu_new_with(const struct qfs_gpu_options *options,
                                 const struct qfs_gpu_setup *setup);
