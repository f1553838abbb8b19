/* Compiles every format over the includer's primitives, as the table named by KERNEL_TABLE. */
#pragma once

#include "codec/kernel/formats.h"
#include "codec/kernel/isa/prefetch.h"
#include "codec/kernel/isa/shortcuts.h"
#include "codec/kernel/job.h"

/* What a unit takes of operand 0. Where that is the method's to say, it is about half a line. */
INLINE size_t unit_bytes(size_t unit_values, size_t block_values, size_t block_bytes)
{
    return block_values ? unit_values / block_values * block_bytes : CACHE_LINE / 2;
}

#define PRAGMA(text) _Pragma(#text)

/*
 * What is the same for a whole job is a constant in each loop, and so is the part once unrolled:
 * branches and shifts fold, and parts share their loads. `restrict` is what lets them, since the
 * stores could alias anything. Only the loops that most tensors take are unrolled.
 */
#define KERNEL_LOOP(function, parts, is_f32, is_scaled, span, unrolled)           \
    for (uint32_t unit = 0; unit < job.units; unit++) {                           \
        struct work work = work_of(&job, input, output, is_f32, is_scaled, span); \
        prefetch_unit(input, unit, bytes);                                        \
        PRAGMA(GCC unroll(unrolled))                                              \
        for (uint32_t part = 0; part < (parts); part++)                           \
            function(&work, unit, part);                                          \
    }

/*
 * The two types of 16 bits share their loops, and a compiler takes the choice out of a short one.
 * In a long one that would cost up to 8%. Scalar C puts up with it, being the slowest to compile.
 */
#define HAS_F16_LOOP(parts) ((parts) == 8 && VEC_LANES > 1)

/*
 * An f32 takes so long to store that its loops are not unrolled. The second scale needs one of its
 * own: with AVX-512, GCC 12 can turn a branch on it into a mask that covers only the first lane.
 */
#define KERNEL_F32(name, function, unit_values, parts, block_values, block_bytes)        \
    static void run_f32_##name(const struct qfs_job *given, const void *restrict input,  \
                               void *restrict output)                                    \
    {                                                                                    \
        const struct qfs_job job = *given;                                               \
        const size_t bytes = unit_bytes(unit_values, block_values, block_bytes);         \
        const uint32_t span = HAS_SPANS(unit_values, block_values) ? job_span(&job) : 0; \
        if (job_is_scaled(&job, block_values))                                           \
            KERNEL_LOOP(function, parts, true, true, 0, 1)                               \
        else                                                                             \
            KERNEL_LOOP(function, parts, true, false, span, 1)                           \
    }

#define KERNEL_FUNCTION(name, function, unit_values, parts, block_values, block_bytes) \
    static void run_##name(const struct qfs_job *given, const void *restrict input,    \
                           void *restrict output)                                      \
    {                                                                                  \
        const struct qfs_job job = *given;                                             \
        const size_t bytes = unit_bytes(unit_values, block_values, block_bytes);       \
        const bool is_scaled = job_is_scaled(&job, block_values);                      \
        const uint32_t span = job_span(&job);                                          \
        if (take_shortcut(given, input, output))                                       \
            return;                                                                    \
        if (job.output == QFS_OUTPUT_F32)                                              \
            run_f32_##name(given, input, output);                                      \
        else if ((block_values) && is_scaled)                                          \
            KERNEL_LOOP(function, parts, false, true, 0, 1)                            \
        else if (HAS_F16_LOOP(parts) && job.output == QFS_OUTPUT_F16)                  \
            KERNEL_LOOP(function, parts, false, false, 0, 8)                           \
        else if (HAS_SPANS(unit_values, block_values) && span == 64)                   \
            KERNEL_LOOP(function, parts, false, false, 64, 8)                          \
        else if (HAS_SPANS(unit_values, block_values) && span == 32)                   \
            KERNEL_LOOP(function, parts, false, false, 32, 8)                          \
        else if (HAS_SPANS(unit_values, block_values) && span == 16)                   \
            KERNEL_LOOP(function, parts, false, false, 16, 8)                          \
        else                                                                           \
            KERNEL_LOOP(function, parts, false, false, 0, 8)                           \
    }

#define KERNEL_POINTER(name, ...) run_##name,

QFS_KERNEL_LIST(KERNEL_F32)
QFS_KERNEL_LIST(KERNEL_FUNCTION)

qfs_kernel_fn *const KERNEL_TABLE[QFS_KERNEL_COUNT] = {QFS_KERNEL_LIST(KERNEL_POINTER)};
