/* The CUDA kernels, as handles for cudaLaunchKernel(). */
#pragma once

#include "gpu/grid.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each takes the buffer, and then the launch's first entry as a uint32_t. */
extern const void *const qfs_cuda_kernels[QFS_KERNEL_COUNT][QFS_OUTPUT_TYPES];

#ifdef __cplusplus
}
#endif
