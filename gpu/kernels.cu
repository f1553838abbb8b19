/* Compiles every format for the GPU, once for each output type. */
#include "gpu/kernels.h"

#include "codec/kernel/isa/isa.h"

INLINE uint32_t row_thread(void)
{
    return blockIdx.x * QFS_BLOCK_THREADS + threadIdx.x;
}

INLINE float half_to_float(uint16_t half)
{
    float value;

    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

#include "gpu/thread.h"

#define KERNEL(name, type)                                                  \
    static __global__ void __launch_bounds__(QFS_BLOCK_THREADS)             \
        name##_to_##type(uint8_t *buffer, uint32_t first_entry)             \
    {                                                                       \
        thread_##name(buffer, first_entry + blockIdx.y, QFS_OUTPUT_##type); \
    }

#define KERNEL_PAIR(name, ...) KERNEL(name, BF16) KERNEL(name, F32)
#define KERNEL_HANDLES(name, ...) {(const void *)name##_to_BF16, (const void *)name##_to_F32},

QFS_KERNEL_LIST(KERNEL_PAIR)

const void *const qfs_cuda_kernels[QFS_KERNEL_COUNT][QFS_OUTPUT_TYPES] = {
    QFS_KERNEL_LIST(KERNEL_HANDLES)};
