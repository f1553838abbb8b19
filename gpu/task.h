/* What a GPU is told: its options, and the work to do. */
#pragma once

#include "codec/kernel/cpu.h"

enum {
    QFS_GPU_ANY = -1,
    QFS_GPU_TEXT_MAX = 256,
};

struct qfs_gpu_options {
    int index;                       /* a CUDA device number, or QFS_GPU_ANY */
    const struct qfs_cpu_level *cpu; /* checks the GPU's work, and takes over from it */
    /* May be NULL. Called from any thread, and must not call back into this interface. */
    void (*log)(const char *sentence);
};

/* A job with its buffers, which are as qfs_kernel_fn requires. */
struct qfs_task {
    const struct qfs_job *job;
    const void *input;
    void *output;
};
