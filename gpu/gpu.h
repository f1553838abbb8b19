/*
 * Decodes batches of jobs on a CUDA GPU, and on the CPU whenever the GPU cannot be trusted to.
 * All functions but qfs_gpu_free() are thread-safe. This folder needs only the C library, threads
 * and codec/kernel/, so that it builds on a machine with nothing but a CUDA toolkit.
 */
#pragma once

#include "gpu/task.h"

#ifdef __cplusplus
extern "C" {
#endif

struct qfs_gpu;

struct qfs_gpu_status {
    int index;              /* the device in use, or QFS_GPU_ANY while the CPU does the work */
    uint64_t decoded_bytes; /* produced by the GPU */
    char state[QFS_GPU_TEXT_MAX]; /* the card's name, or why none is in use */
};

/* Does not touch CUDA, which must not be used before a fork. Returns NULL if memory is short. */
struct qfs_gpu *qfs_gpu_new(const struct qfs_gpu_options *options);

/* Waits for CUDA if it is still starting. Call this before exiting. Accepts NULL. */
void qfs_gpu_free(struct qfs_gpu *gpu);

/*
 * For a user who asked for a GPU: starts CUDA now, even on a card that would otherwise be left to
 * its server. On failure the reason is the `state` of qfs_gpu_status().
 */
bool qfs_gpu_require(struct qfs_gpu *gpu);

/*
 * Whether tasks with this much output are worth gathering for qfs_gpu_decode(). Never waits: if
 * CUDA is not running yet, a large enough amount starts it in the background and the answer is no.
 */
bool qfs_gpu_wants(struct qfs_gpu *gpu, size_t output_bytes);

/* Decodes every task, with the right bits whatever becomes of the GPU. Never starts CUDA. */
void qfs_gpu_decode(struct qfs_gpu *gpu, const struct qfs_task *tasks, size_t count);

struct qfs_gpu_status qfs_gpu_status(struct qfs_gpu *gpu);

#ifdef __cplusplus
}
#endif
