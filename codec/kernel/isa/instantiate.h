/* Compiles every format over the includer's primitives, as the table named by KERNEL_TABLE. */
#pragma once

#include "codec/kernel/cpu.h"
#include "codec/kernel/formats.h"

/*
 * The output type is a constant in each loop, and so is the part once unrolled: shifts fold, and
 * parts share their loads. `restrict` is what lets them, since the stores could alias anything.
 */
#define KERNEL_LOOP(function, parts, type)                    \
    for (uint32_t unit = 0; unit < job->units; unit++) {      \
        struct work work = work_of(job, input, output, type); \
        UNROLL                                                \
        for (uint32_t part = 0; part < (parts); part++)       \
            function(&work, unit, part);                      \
    }

#define KERNEL_FUNCTION(name, function, unit_values, parts, ...)                           \
    static void run_##name(const struct qfs_job *restrict job, const void *restrict input, \
                           void *restrict output)                                          \
    {                                                                                      \
        if (job->output == QFS_OUTPUT_BF16)                                                \
            KERNEL_LOOP(function, parts, QFS_OUTPUT_BF16)                                  \
        else                                                                               \
            KERNEL_LOOP(function, parts, QFS_OUTPUT_F32)                                   \
    }

#define KERNEL_POINTER(name, ...) run_##name,

QFS_KERNEL_LIST(KERNEL_FUNCTION)

qfs_kernel_fn *const KERNEL_TABLE[QFS_KERNEL_COUNT] = {QFS_KERNEL_LIST(KERNEL_POINTER)};
