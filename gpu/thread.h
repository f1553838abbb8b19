/*
 * What one GPU thread does: the GPU is one more instruction set over isa/portable.h. This compiles
 * as C too, so that tests can run it without a card. The includer defines half_to_float() and
 * row_thread(), which is the thread's position in its row of the grid.
 */
#pragma once

#include "codec/kernel/isa/isa.h"
#include "gpu/grid.h"

enum {
    OWN_LANES = RUN / QFS_RUN_THREADS,
};

/* A GPU moves these with one instruction, and faults if they are not aligned to their size. */
struct __attribute__((aligned(8))) two_words {
    uint32_t word[2];
};

struct __attribute__((aligned(16))) four_words {
    uint32_t word[4];
};

INLINE uint32_t first_lane(void)
{
    return row_thread() % QFS_RUN_THREADS * OWN_LANES;
}

/* Funnels two aligned words into one. The second may lie in the input's slack. */
INLINE uint32_t load_u32(const uint8_t *bytes)
{
    uint32_t skew = (uint32_t)((uintptr_t)bytes % 4);
    const uint32_t *words = (const uint32_t *)(bytes - skew);

    return (uint32_t)(((uint64_t)words[1] << 32 | words[0]) >> 8 * skew);
}

INLINE uint64_t load_u64(const uint8_t *bytes)
{
    return (uint64_t)load_u32(bytes + 4) << 32 | load_u32(bytes);
}

/* `out` is aligned to four values at least: a turbo2bit group may be any multiple of that. */
INLINE void store_octet(uint16_t *out, const uint16_t values[8])
{
    struct four_words all;

    UNROLL
    for (size_t i = 0; i < 4; i++)
        all.word[i] = (uint32_t)values[2 * i + 1] << 16 | values[2 * i];
    if ((uintptr_t)out % sizeof all == 0) {
        *(struct four_words *)out = all;
    } else {
        struct two_words low = {{all.word[0], all.word[1]}};
        struct two_words high = {{all.word[2], all.word[3]}};

        *(struct two_words *)out = low;
        *(struct two_words *)(out + 4) = high;
    }
}

#include "codec/kernel/isa/portable.h"

#include "codec/kernel/formats.h"

/*
 * Defines thread_NAME(). Both pointers are the buffer: no byte is both read and written, and saying
 * so lets loads use the read-only cache and move ahead of stores.
 */
#define THREAD_FUNCTION(name, function, unit_values, parts, ...)                                \
    INLINE void thread_##name(const uint8_t *__restrict__ source, uint8_t *__restrict__ target, \
                              uint32_t index, enum qfs_output type)                             \
    {                                                                                           \
        const uint8_t *input = (const uint8_t *)__builtin_assume_aligned(source, QFS_LINE);     \
        uint8_t *output = (uint8_t *)__builtin_assume_aligned(target, QFS_LINE);                \
        const struct qfs_entry *entry = (const struct qfs_entry *)input + index;                \
        struct work work = work_of(&entry->job, input + entry->input_line * QFS_LINE,           \
                                   output + entry->output_line * QFS_LINE, type);               \
        uint32_t call = row_thread() / QFS_RUN_THREADS;                                         \
                                                                                                \
        if (call / (parts) < entry->job.units)                                                  \
            function(&work, call / (parts), call % (parts));                                    \
    }

QFS_KERNEL_LIST(THREAD_FUNCTION)
