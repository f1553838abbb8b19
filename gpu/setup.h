/* What qfs_gpu_new() fixes and tests vary. */
#pragma once

#include "gpu/backend.h"

struct qfs_gpu_options;

struct qfs_gpu_setup {
    const struct qfs_backend *backend;
    int64_t idle_ms;  /* how long a required card is held unused */
    int64_t retry_ms; /* how long a busy or slow card is left alone */
    int64_t cost_ms;  /* what opening and closing a card is taken to cost until it has been timed */
};

struct qfs_gpu *qfs_gpu_new_with(const struct qfs_gpu_options *options,
                                 const struct qfs_gpu_setup *setup);
