/* Holds a GPU kernel against the CPU before any reader's bytes depend on it. */
#pragma once

#include "gpu/batch.h"

/*
 * Tests the kernel and output type of `job`, under its method and under every sample method of that
 * kernel. The inputs are random bits, which reach the subnormals and NaNs that real weights seldom
 * do. Overwrites `batch`.
 */
bool qfs_probe_kernel(struct qfs_batch *batch, const struct qfs_cpu_level *cpu,
                      const struct qfs_job *job, struct qfs_fault *fault);
