/* Jobs on their way to a device. The CPU takes each at once, while its input is in the cache. */
#pragma once

#include "codec/tensor/recipe.h"
#include "fs/read/engine.h"

struct qfs_job_batch;

struct qfs_job_batch *qfs_job_batch_new(struct qfs_engine *engine);
void qfs_job_batch_free(struct qfs_job_batch *batch);

/*
 * Chooses the device for jobs that will have about this much output, and returns true for the GPU.
 * The batch must be empty.
 */
bool qfs_job_batch_begin(struct qfs_job_batch *batch, size_t output_bytes);

/*
 * Reads the input of the job at `at` of a recipe, and returns it. Making room may run earlier jobs.
 */
void *qfs_job_batch_fetch(struct qfs_job_batch *batch, const struct qfs_recipe *recipe, uint64_t at,
                          const struct qfs_job *job, GError **error);

/* Adds the job whose input was filled last. Once it has run, `claim` is published, if not NULL. */
void qfs_job_batch_add(struct qfs_job_batch *batch, const struct qfs_job *job, const void *input,
                       void *output, struct qfs_slot *claim);

/* Runs whatever jobs are waiting. */
void qfs_job_batch_run(struct qfs_job_batch *batch);
