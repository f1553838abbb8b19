/* Reads what a recipe's jobs need from its sources. Positions count values from its start. */
#pragma once

#include "codec/tensor/recipe.h"

/* The job for `values` values from `at`, which must begin a unit. */
struct qfs_job qfs_recipe_job(const struct qfs_recipe *recipe, uint64_t at, uint32_t values,
                              enum qfs_output output);

/*
 * Reads that job's input, with zeros between its slices, and verifies the sources. `cache` may be
 * NULL.
 */
bool qfs_recipe_fetch(const struct qfs_recipe *recipe, uint64_t at, const struct qfs_job *job,
                      const struct qfs_derived_cache *cache, void *input, GError **error);

/* The same, for an input that begins with this operand. */
bool qfs_recipe_fetch_from(const struct qfs_recipe *recipe, uint64_t at, const struct qfs_job *job,
                           int operand, const struct qfs_derived_cache *cache, void *input,
                           GError **error);

/* Fails if the source of any operand has been written to. */
bool qfs_recipe_verify(const struct qfs_recipe *recipe, GError **error);

/* Has the kernel start reading about what the values from `start` to `end` need. */
void qfs_recipe_request(const struct qfs_recipe *recipe, uint64_t start, uint64_t end);

/* Decodes a job's worth of values, at most, to unrounded floats, on the CPU and with no cache. */
bool qfs_recipe_floats(const struct qfs_recipe *recipe, uint64_t at, uint32_t values, float *floats,
                       GError **error);
