/*
 * When a CUDA GPU is in use, and who may send it work. All functions but qfs_gpu_free() are
 * thread-safe. This folder needs only the C library, threads and codec/kernel/, so that it builds
 * on a machine with nothing but a CUDA toolkit.
 *
 * A card that is *required* serves every caller. Otherwise it serves one *claimer* at a time, which
 * is any pointer that stands for a long piece of work, and has a context only during that work.
 */
#pragma once

#include "codec/kernel/cpu.h"
#include "gpu/batch.h"
#include "gpu/choose.h"

enum {
    /* So many threads can feed the card at once. */
    QFS_GPU_BATCHES = 4,
};

struct qfs_gpu;

struct qfs_gpu_options {
    int index;                       /* a CUDA device number, or QFS_GPU_ANY */
    const struct qfs_cpu_level *cpu; /* checks the GPU's work */
    /* May be NULL. Called from any thread, and must not call back into this interface. */
    void (*log)(const char *sentence);
};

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
 * For a user who asked for a GPU, before any claim: starts CUDA now, even on a card that would
 * otherwise be left to its server. On failure the reason is the `state` of qfs_gpu_status().
 */
bool qfs_gpu_require(struct qfs_gpu *gpu);

/*
 * Says how much sooner the claimer's work would end if a card took part from now on, and returns
 * whether it has the claim. It gets that if a card costs less to open and close; the card then
 * opens in the background, unless a later call shows that the gain has gone. Never waits.
 */
bool qfs_gpu_claim(struct qfs_gpu *gpu, const void *claimer, int64_t gain_ms);

/*
 * Ends the claim, if the claimer has it, and returns once the context is gone. The calling thread
 * must hold no batch. A card that `was_slower` than the CPU is left alone for a while.
 */
void qfs_gpu_unclaim(struct qfs_gpu *gpu, const void *claimer, bool was_slower);

/*
 * A batch for this thread, or NULL if the CPU must do the work. Only for a required card does this
 * wait, for CUDA to start again or for another thread's batch.
 */
struct qfs_batch *qfs_gpu_batch_get(struct qfs_gpu *gpu, const void *claimer);

/*
 * Call this before jobs of a method are laid out in the work area. At its first use the kernel is
 * held against the CPU's, and a mismatch is a fault of the batch.
 */
void qfs_gpu_check(struct qfs_gpu *gpu, struct qfs_batch *batch, const struct qfs_method *method,
                   enum qfs_output output);

/* Waits for the batch's work. After false, the CPU must do all of that again. */
bool qfs_gpu_batch_put(struct qfs_gpu *gpu, struct qfs_batch *batch);

/* Runs one job on a required card, as a qfs_kernel_fn does. After false, the CPU must run it. */
bool qfs_gpu_run(struct qfs_gpu *gpu, const struct qfs_job *job, const void *input, void *output);

struct qfs_gpu_status qfs_gpu_status(struct qfs_gpu *gpu);
