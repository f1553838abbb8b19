/* Holds a GPU kernel against the CPU before any reader's bytes depend on it. */
#pragma once

#include "codec/kernel/cpu.h"
#include "gpu/batch.h"

/*
 * Tests a kernel and output type under `method`, and under every sample method of that kernel. The
 * inputs are random bits, which reach the subnormals and NaNs that real weights seldom do. A
 * mismatch is a fault of the batch. Overwrites the start of the work area.
 */
bool qfs_probe_kernel(struct qfs_batch *batch, const struct qfs_cpu_level *cpu,
                      const struct qfs_method *method, enum qfs_output output);
