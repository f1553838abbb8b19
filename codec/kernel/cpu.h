/* Runs jobs on the CPU, with the best instruction set that it has. Every level gives equal bits. */
#pragma once

#include "codec/kernel/job.h"

#ifdef __cplusplus
extern "C" {
#endif

struct qfs_cpu_level {
    const char *name;
    qfs_kernel_fn *const *kernels; /* indexed by enum qfs_kernel */
};

/*
 * The name of a level that this build has, whether or not this CPU can run it; NULL past the last.
 */
const char *qfs_cpu_built_in(size_t index);

/* The levels that this CPU can run, slowest first. The first is scalar C. */
const struct qfs_cpu_level *qfs_cpu_levels(size_t *count);

/*
 * The best level that this CPU can run up to the one named `cap`, or of all if `cap` is NULL or
 * empty. Returns NULL if `cap` names no level of any architecture.
 */
const struct qfs_cpu_level *qfs_cpu_select(const char *cap);

static inline void qfs_cpu_run(const struct qfs_cpu_level *level, const struct qfs_job *job,
                               const void *input, void *output)
{
    level->kernels[job->method.kernel](job, input, output);
}

#ifdef __cplusplus
}
#endif
