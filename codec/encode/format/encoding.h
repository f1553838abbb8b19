/* An encoder is the reverse of a kernel: given a job's values, it writes that job's input. */
#pragma once

#include "codec/kernel/job.h"

enum {
    QFS_ENCODE_NIBBLE_GROUP = 64,
    QFS_ENCODE_TURBO2_GROUP = 128,
};

/*
 * `values` are finite, and are followed by zeros to the end of the last unit. Returns false if
 * they are too large for the format.
 */
typedef bool qfs_encoder_fn(const struct qfs_job *job, const float *values, void *input);
