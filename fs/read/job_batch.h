/*
 * One thread's jobs on their way to a device, and the memory for their inputs. The CPU takes each
 * job at once, while its input is in the processor's cache.
 */
#pragma once

#include "codec/tensor/band.h"
#include "fs/read/engine.h"

struct qfs_job_batch;

struct qfs_job_batch *qfs_job_batch_new(struct qfs_engine *engine);
void qfs_job_batch_free(struct qfs_job_batch *batch);

/*
 * Chooses the device for jobs that will have about this much output, and returns true for the GPU.
 * The batch must be empty.
 */
bool qfs_job_batch_begin(struct qfs_job_batch *batch, size_t output_bytes);

/* Reads and returns the input of the job at `at` of a recipe. Making room may run earlier jobs. */
const void *qfs_job_batch_fetch(struct qfs_job_batch *batch, const struct qfs_recipe *recipe,
                                uint64_t at, const struct qfs_job *job, GError **error);

/* Adds the job whose input was fetched last. */
void qfs_job_batch_add(struct qfs_job_batch *batch, const struct qfs_job *job, const void *input,
                       void *output);

/* Publishes a slot once the job that was added last has run. */
void qfs_job_batch_publish(struct qfs_job_batch *batch, struct qfs_slot *slot);

/* Runs whatever jobs are waiting. */
void qfs_job_batch_run(struct qfs_job_batch *batch);

/*
 * Does that, and then decodes a band on the CPU. If `input` is NULL, it is fetched a tile at a
 * time, and only that can fail.
 */
bool qfs_job_batch_run_band(struct qfs_job_batch *batch, const struct qfs_band *band,
                            const void *input, struct qfs_band_target target, GError **error);
