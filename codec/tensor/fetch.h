/* Reads what a recipe's jobs need from its sources. Positions count values from its start. */
#pragma once

#include "codec/tensor/recipe.h"

/* The job for `values` values from `at`, which must begin a unit. */
struct qfs_job qfs_recipe_job(const struct qfs_recipe *recipe, uint64_t at, uint32_t values,
                              enum qfs_output output);

/* Reads that job's input, with zeros between its slices, and verifies the sources. `stage` may be
 * NULL. */
bool qfs_recipe_fetch(const struct qfs_recipe *recipe, uint64_t at, const struct qfs_job *job,
                      struct qfs_staging *stage, void *input, GError **error);

/* Has the kernel start reading about what the values from `start` to `end` need. */
void qfs_recipe_request(const struct qfs_recipe *recipe, uint64_t start, uint64_t end);

/* Decodes a small floating tensor, such as a table of settings, to unrounded floats. */
GArray *qfs_tensor_floats(const struct qfs_tensor *tensor, GError **error);

/* Reads `size` bytes of one operand, from the recipe's value `at` on. Verifies no source. */
bool qfs_recipe_read_operand(const struct qfs_recipe *recipe, int index, uint64_t at, void *buffer,
                             size_t size, GError **error);
