/* Holds a way of running jobs against scalar C, and times it. Needs only the C library. */
#pragma once

#include "codec/kernel/cpu.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs a job as a qfs_kernel_fn does. `context` is the contestant's own. */
typedef void harness_run_fn(const void *context, const struct qfs_job *job, const void *input,
                            void *output);

struct harness_tally {
    unsigned passed, failed;
};

/*
 * Compares `run` with scalar C for every sample and some odd group sizes: over many lengths and
 * starting points, in every output type, on wild and tame inputs. Buffers are exactly as long as
 * the job says, for the sanitizers' sake, and the output is poisoned and fenced. Counts a test for
 * each method, and prints each failure under `label`.
 */
void harness_check(const char *label, harness_run_fn *run, const void *context,
                   struct harness_tally *tally);

/* A harness_run_fn whose context is a struct qfs_cpu_level. */
void harness_run_level(const void *level, const struct qfs_job *job, const void *input,
                       void *output);

/* The best rate in GB/s of output at which `run` decodes one full job again and again. */
double harness_time(harness_run_fn *run, const void *context, const struct qfs_method *method,
                    enum qfs_output type);

/* Seconds on a monotonic clock. */
double harness_now(void);

#ifdef __cplusplus
}
#endif
