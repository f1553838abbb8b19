/* Compiles every format for the GPU, once for each width of output. */
#include "gpu/kernels.h"

#include "codec/kernel/isa/isa.h"

INLINE uint32_t block_thread(void)
{
    return threadIdx.x;
}

INLINE float half_to_float(uint16_t half)
{
    float value;

    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

#define HAS_F16_ROUNDING
/* The card rounds as float_to_f16() does, but has a NaN of its own. */
INLINE uint32_t pair_to_f16(float low, float high)
{
    uint16_t halves[2];

    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(halves[0]) : "f"(low));
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(halves[1]) : "f"(high));
    return (uint32_t)(high == high ? halves[1] : F16_NAN) << 16 |
           (low == low ? halves[0] : F16_NAN);
}

#if __CUDA_ARCH__ >= 800
#define HAS_PAIR_ROUNDING
/* The card rounds as float_to_bf16() does, but its NaN is 0x7FFF: the greatest signed number. */
INLINE uint32_t pair_to_bf16(float low, float high)
{
    uint32_t pair;

    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return __vmins2(pair, BF16_NAN << 16 | BF16_NAN);
}
#endif

#include "gpu/steps.h"
#include "gpu/thread.h"

#define KERNEL(name, bits)                                                                     \
    static __global__ void __launch_bounds__(QFS_BLOCK_THREADS)                                \
        name##_to_##bits(const uint8_t *__restrict__ inputs, uint8_t *__restrict__ outputs,    \
                         uint32_t table_line, uint32_t first_entry)                            \
    {                                                                                          \
        thread_##name(inputs, outputs, entry_at(inputs, table_line, first_entry + blockIdx.y), \
                      blockIdx.x, (bits) == 32);                                               \
    }

#define KERNEL_PAIR(name, ...) KERNEL(name, 16) KERNEL(name, 32)
#define KERNEL_HANDLES(name, ...) \
    {(const void *)name##_to_16, (const void *)name##_to_16, (const void *)name##_to_32},

QFS_KERNEL_LIST(KERNEL_PAIR)

const void *const qfs_cuda_kernels[QFS_KERNEL_COUNT][QFS_OUTPUT_TYPES] = {
    QFS_KERNEL_LIST(KERNEL_HANDLES)};

static __global__ void take_step(uint8_t *buffer, struct qfs_step step, uint32_t threads)
{
    uint32_t thread = blockIdx.x * QFS_BLOCK_THREADS + threadIdx.x;

    if (thread < threads)
        thread_step(buffer, &step, thread);
}

const void *const qfs_cuda_step_kernel = (const void *)take_step;
