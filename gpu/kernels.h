/* The CUDA kernels, as handles for cudaLaunchKernel(). */
#pragma once

#include "gpu/grid.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each takes the buffer twice, to read and to write, and the launch's table and first entry. */
extern const void *const qfs_cuda_kernels[QFS_KERNEL_COUNT][QFS_OUTPUT_TYPES];

/* It takes the buffer, a step and qfs_step_threads(). */
extern const void *const qfs_cuda_step_kernel;

#ifdef __cplusplus
}
#endif
