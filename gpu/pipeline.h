/*
 * Runs tasks on an open card. Callers share a few batches, each with a stream of its own, and each
 * caller keeps several in flight, so that packing, uploads, kernels and downloads overlap.
 */
#pragma once

#include "gpu/batch.h"

#include <stdatomic.h>

enum {
    QFS_PIPELINE_BATCHES = 8,
    /* Each takes this much on the card, and as much pinned memory, which counts as resident. */
    QFS_PIPELINE_BATCH_BYTES = 4 << 20,
    QFS_PIPELINE_BATCH_JOBS = 64,
    /* The most batches that one caller holds: one for each of upload, kernel and download. */
    QFS_PIPELINE_DEPTH = 3,
};

/* It owns nothing: closing the back end frees its streams. */
struct qfs_pipeline {
    const struct qfs_backend *backend;
    const struct qfs_cpu_level *cpu;
    int index;
    struct qfs_batch batches[QFS_PIPELINE_BATCHES];
    atomic_bool taken[QFS_PIPELINE_BATCHES];
    atomic_bool trusted[QFS_KERNEL_COUNT][QFS_OUTPUT_TYPES];
};

/* Called by the thread that opened card `index`. */
bool qfs_pipeline_init(struct qfs_pipeline *pipeline, const struct qfs_backend *backend, int index,
                       const struct qfs_cpu_level *cpu, struct qfs_fault *fault);

/*
 * Decodes every task, and returns how many bytes came from the GPU. The CPU decodes while other
 * callers hold every batch, and all that is left after a fault. Thread-safe.
 */
uint64_t qfs_pipeline_run(struct qfs_pipeline *pipeline, const struct qfs_task *tasks, size_t count,
                          struct qfs_fault *fault);

void qfs_tasks_run_on_cpu(const struct qfs_cpu_level *cpu, const struct qfs_task *tasks,
                          size_t count);
