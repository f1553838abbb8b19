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

/* Knowing the alignment, the compiler widens loads and drops the shifts that it does not need. */
INLINE uint8_t *line_at(uint8_t *buffer, uint32_t line)
{
    return (uint8_t *)__builtin_assume_aligned(buffer + line * QFS_LINE, QFS_LINE);
}

/* Defines thread_NAME(), which does one thread's share of entry `index`. */
#define THREAD_FUNCTION(name, function, unit_values, parts, block_values, ...)                  \
    INLINE void thread_##name(uint8_t *buffer, uint32_t index, enum qfs_output type)            \
    {                                                                                           \
        uint8_t *start = line_at(buffer, 0);                                                    \
        const struct qfs_entry *entry = (const struct qfs_entry *)start + index;                \
        struct work work = work_of(                                                             \
            &entry->job, line_at(start, entry->input_line), line_at(start, entry->output_line), \
            type, job_is_scaled(&entry->job, block_values),                                     \
            HAS_SPANS(unit_values, block_values) ? job_span(&entry->job) : 0);                  \
        uint32_t call = row_thread() / QFS_RUN_THREADS;                                         \
                                                                                                \
        if (call / (parts) < entry->job.units)                                                  \
            function(&work, call / (parts), call % (parts));                                    \
    }

QFS_KERNEL_LIST(THREAD_FUNCTION)
