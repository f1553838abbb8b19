/*
 * What one GPU thread does: the GPU is one more instruction set over isa/portable.h. This compiles
 * as C too, so that tests can run it without a card. The includer defines half_to_float() and
 * block_thread(), which is the thread's position in its block.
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
    return block_thread() % QFS_RUN_THREADS * OWN_LANES;
}

/* Four bytes from `word` words past any address, funnelled out of two aligned words. */
INLINE uint32_t load_word(const uint8_t *bytes, uint32_t word)
{
    uint32_t skew = (uint32_t)((uintptr_t)bytes % 4);
    const uint32_t *aligned = (const uint32_t *)(bytes - skew) + word;

    return (uint32_t)(((uint64_t)aligned[1] << 32 | aligned[0]) >> 8 * skew);
}

INLINE uint32_t load_u32(const uint8_t *bytes)
{
    return load_word(bytes, 0);
}

INLINE uint64_t load_u64(const uint8_t *bytes)
{
    return (uint64_t)load_word(bytes, 1) << 32 | load_word(bytes, 0);
}

/* `out` is aligned to four values at least: a turbo2bit group may be any multiple of that. */
INLINE void store_words(void *out, const uint32_t words[4])
{
    struct four_words all = {{words[0], words[1], words[2], words[3]}};

    if ((uintptr_t)out % sizeof all == 0) {
        *(struct four_words *)out = all;
    } else {
        struct two_words low = {{all.word[0], all.word[1]}};
        struct two_words high = {{all.word[2], all.word[3]}};

        ((struct two_words *)out)[0] = low;
        ((struct two_words *)out)[1] = high;
    }
}

#include "codec/kernel/isa/portable.h"

#include "codec/kernel/formats.h"

/* Knowing the alignment, the compiler widens loads and drops the shifts that it does not need. */
INLINE uint8_t *line_at(const uint8_t *buffer, uint32_t line)
{
    return (uint8_t *)__builtin_assume_aligned(buffer + line * QFS_LINE, QFS_LINE);
}

INLINE const struct qfs_grid_entry *entry_at(const uint8_t *buffer, uint32_t table_line,
                                             uint32_t index)
{
    return (const struct qfs_grid_entry *)line_at(buffer, table_line) + index;
}

/* Defines thread_NAME(), which does one thread's share of an entry. */
#define THREAD_FUNCTION(name, function, unit_values, parts, block_values, ...)                     \
    INLINE void thread_##name(const uint8_t *inputs, uint8_t *outputs,                             \
                              const struct qfs_grid_entry *entry, uint32_t block, bool is_f32)     \
    {                                                                                              \
        const struct qfs_job *job = &entry->job;                                                   \
        struct work work =                                                                         \
            work_of(job, line_at(inputs, entry->input_line), line_at(outputs, entry->output_line), \
                    is_f32, job_is_scaled(job, block_values),                                      \
                    HAS_SPANS(unit_values, block_values) ? job_span(job) : 0);                     \
        uint32_t end = job->units * (parts);                                                       \
        uint32_t part = block * QFS_BLOCK_PARTS + block_thread() / QFS_RUN_THREADS;                \
                                                                                                   \
        for (uint32_t i = 0; i < QFS_THREAD_PARTS && part < end;                                   \
             i++, part += QFS_BLOCK_THREADS / QFS_RUN_THREADS)                                     \
            function(&work, part / (parts), part % (parts));                                       \
    }

QFS_KERNEL_LIST(THREAD_FUNCTION)
