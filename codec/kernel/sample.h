/* Jobs over random data, one or more for every kernel: what checks and benchmarks run. */
#pragma once

#include "codec/kernel/job.h"

#ifdef __cplusplus
extern "C" {
#endif

struct qfs_sample {
    const char *name;
    struct qfs_method method;
};

/* Fills in the sample with this index. Returns false past the last. */
bool qfs_sample_get(size_t index, struct qfs_sample *sample);

/* Fills a job's input with random bits: its scales include subnormals, infinities and NaNs. */
void qfs_sample_fill_wild(const struct qfs_job *job, void *input, uint64_t seed);

/* Fills it with finite, normal scales as real files have, so that timings mean something. */
void qfs_sample_fill_tame(const struct qfs_job *job, void *input, uint64_t seed);

#ifdef __cplusplus
}
#endif
