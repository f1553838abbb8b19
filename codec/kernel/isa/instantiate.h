/* Compiles every format over the includer's primitives, as the table named by KERNEL_TABLE. */
#pragma once

#include "codec/kernel/cpu.h"
#include "codec/kernel/formats.h"

enum {
    CACHE_LINE = 64,
    PREFETCH_DISTANCE = 4096,
};

/* What a unit takes of operand 0. Where that is the method's to say, it is about half a line. */
INLINE size_t unit_bytes(size_t unit_values, size_t block_values, size_t block_bytes)
{
    return block_values ? unit_values / block_values * block_bytes : CACHE_LINE / 2;
}

/*
 * On input that has left the cache, the processor's own prefetching leaves a kernel at half speed.
 */
INLINE void prefetch_unit(const void *input, uint32_t unit, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)input + unit * bytes + at + PREFETCH_DISTANCE);
}

#define PRAGMA(text) _Pragma(#text)

/*
 * The output type is a constant in each loop, and so is the part once unrolled: shifts fold, and
 * parts share their loads. `restrict` is what lets them, since the stores could alias anything.
 * Stored types have a loop apart for a second scale, so that tensors with none pay nothing for it.
 * Only the loop that most tensors take is unrolled; the others would be most of the code.
 */
#define KERNEL_LOOP(function, parts, bytes, type, is_scaled, unrolled)   \
    for (uint32_t unit = 0; unit < job->units; unit++) {                 \
        struct work work = work_of(job, input, output, type, is_scaled); \
        prefetch_unit(input, unit, bytes);                               \
        PRAGMA(GCC unroll(unrolled))                                     \
        for (uint32_t part = 0; part < (parts); part++)                  \
            function(&work, unit, part);                                 \
    }

#define KERNEL_FUNCTION(name, function, unit_values, parts, block_values, block_bytes)     \
    static void run_##name(const struct qfs_job *restrict job, const void *restrict input, \
                           void *restrict output)                                          \
    {                                                                                      \
        const size_t bytes = unit_bytes(unit_values, block_values, block_bytes);           \
        const bool is_scaled = job_is_scaled(job, block_values);                           \
        if (job->output != QFS_OUTPUT_BF16)                                                \
            KERNEL_LOOP(function, parts, bytes, QFS_OUTPUT_F32, is_scaled, 1)              \
        else if (is_scaled)                                                                \
            KERNEL_LOOP(function, parts, bytes, QFS_OUTPUT_BF16, true, 1)                  \
        else                                                                               \
            KERNEL_LOOP(function, parts, bytes, QFS_OUTPUT_BF16, false, 8)                 \
    }

#define KERNEL_POINTER(name, ...) run_##name,

QFS_KERNEL_LIST(KERNEL_FUNCTION)

qfs_kernel_fn *const KERNEL_TABLE[QFS_KERNEL_COUNT] = {QFS_KERNEL_LIST(KERNEL_POINTER)};
