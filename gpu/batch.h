/*
 * Jobs packed into one stream's buffer, so that they need one upload and one download:
 *
 *   | entries | inputs, growing up ->        <- outputs, growing down |
 */
#pragma once

#include "gpu/backend.h"

/* Used by one thread at a time. It owns nothing: closing the back end frees its stream. */
struct qfs_batch {
    const struct qfs_backend *backend;
    struct qfs_stream stream;
    size_t size;
    uint32_t capacity; /* of the table of entries */
    uint32_t count;
    size_t inputs_end;
    size_t outputs_start;
};

/* Makes an empty batch of up to `capacity` jobs in `size` bytes, a multiple of QFS_LINE. */
bool qfs_batch_init(struct qfs_batch *batch, const struct qfs_backend *backend, size_t size,
                    uint32_t capacity, struct qfs_fault *fault);

void qfs_batch_clear(struct qfs_batch *batch);

/* Copies in a job and its input. Returns false if the batch is too full. */
bool qfs_batch_add(struct qfs_batch *batch, const struct qfs_job *job, const void *input);

/* Queues the upload, kernels and download. Even after a failure, wait before reusing the batch. */
bool qfs_batch_submit(const struct qfs_batch *batch, struct qfs_fault *fault);

/* Queues only the kernels: one launch for each series of like jobs. */
bool qfs_batch_launch(const struct qfs_batch *batch, struct qfs_fault *fault);

bool qfs_batch_wait(const struct qfs_batch *batch, struct qfs_fault *fault);

/* The batch's own copy of a job and its buffers. The output is there after a successful wait. */
struct qfs_task qfs_batch_task(const struct qfs_batch *batch, uint32_t index);
