/* Jobs on their way to a device. The CPU takes each at once, while its input is in the cache. */
#pragma once

#include "codec/tensor/recipe.h"
#include "fs/read/engine.h"

struct qfs_feed;

struct qfs_feed *qfs_feed_new(struct qfs_engine *engine);
void qfs_feed_free(struct qfs_feed *feed);

/*
 * Chooses the device for jobs that will have about this much output, and returns true for the GPU.
 * The feed must be empty.
 */
bool qfs_feed_begin(struct qfs_feed *feed, size_t output_bytes);

/*
 * Reads the input of the job at `at` of a recipe, and returns it. Making room may run earlier jobs.
 */
void *qfs_feed_fetch(struct qfs_feed *feed, const struct qfs_recipe *recipe, uint64_t at,
                     const struct qfs_job *job, GError **error);

/* Adds the job whose input was filled last. Once it has run, `claim` is published, if not NULL. */
void qfs_feed_add(struct qfs_feed *feed, const struct qfs_job *job, const void *input, void *output,
                  struct qfs_slot *claim);

/* Runs whatever jobs are waiting. */
void qfs_feed_run(struct qfs_feed *feed);
