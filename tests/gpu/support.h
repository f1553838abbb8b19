/* What the GPU tests share, in place of a test library that a GPU machine may lack. */
#pragma once

#include "gpu/gpu.h"

enum {
    /* The exit status that ctest is told means "skipped". */
    EXIT_SKIPPED = 77,
    POISON = 0xA5,
};

/* Ends the program, from any thread, unless the condition holds. */
#define EXPECT(condition) \
    ((condition) ? (void)0 : expectation_failed(#condition, __FILE__, __LINE__))

/* Waits for what another thread should bring about. */
#define EVENTUALLY(condition)                      \
    for (int tries = 0; !(condition); sleep_ms(1)) \
    (++tries < 30000 ? (void)0 : expectation_failed(#condition, __FILE__, __LINE__))

_Noreturn void expectation_failed(const char *condition, const char *file, int line);

void sleep_ms(long milliseconds);

/* Poisoned memory, aligned for a job's input, to be passed to free(). */
uint8_t *poisoned_memory(size_t size);

/* Stands for the work of all that decode loads. */
extern const char CLAIMER[];

struct task {
    struct qfs_job job;
    uint8_t *input;
    size_t offset; /* of its output, which begins a line */
};

/* Jobs with their inputs, and the bytes that scalar C makes of them. */
struct load {
    size_t count;
    struct task *tasks;
    uint8_t *output, *expected;
    size_t size;
};

/* Full bf16 jobs of one method, as a tensor gives. */
struct load load_uniform(struct qfs_method method, size_t count);

/* Jobs of every sample in turn, three at a time, in assorted lengths and both output types. */
struct load load_mixed(size_t count);

/* Decodes over poison, in one batch. Returns whether the GPU did, and then expects the right bytes.
 */
bool load_decode(const struct load *load, struct qfs_gpu *gpu);

void load_free(struct load *load);

/* Has more threads than there are batches decode mixed loads, `rounds` times each. Counts those
 * that the GPU did not. */
unsigned decode_in_crowd(struct qfs_gpu *gpu, int rounds);

/* For tests that need a real card: starts it, or exits as skipped if the machine has none. */
struct qfs_gpu *real_gpu_or_skip(void);
