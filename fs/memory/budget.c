#include "fs/memory/budget.h"

#include "codec/base/source.h"

#include <pthread.h>

enum {
    BLOCKS_MAX = 256 << 20,
    OPERANDS_MAX = 1 << 30,
    PARSES_MAX = 32 << 20,
    REMOTE_MAX = 512 << 20,
    SCRATCH_MAX = 256 << 20,
    /* What a thread touches of its buffers for a reply, for a job's input and for rearranging. */
    THREAD_BYTES = 2 << 20,
};

static struct qfs_budget budget;
static _Atomic int64_t promised;

/* The shares leave 7/16 for the program, for open models and for the sources' pages. */
struct qfs_budget qfs_budget_divide(uint64_t limit)
{
    struct qfs_budget shares = {
        .blocks = MIN(limit / 8, BLOCKS_MAX),
        .operands = MIN(limit / 4, OPERANDS_MAX),
        .scratch = MIN(limit / 8, SCRATCH_MAX),
        .parses = MIN(limit / 16, PARSES_MAX),
        .remote = MIN(limit / 8, REMOTE_MAX),
    };

    shares.reserve = shares.blocks + shares.operands + shares.scratch;
    return shares;
}

unsigned qfs_budget_threads(const struct qfs_budget *shares)
{
    return (unsigned)MAX(shares->scratch / THREAD_BYTES, 1);
}

static void measure(void)
{
    budget = qfs_budget_divide(qfs_free_memory_measure("").limit);
}

const struct qfs_budget *qfs_budget(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, measure);
    return &budget;
}

struct qfs_free_memory qfs_budget_spare(void)
{
    uint64_t remote = qfs_source_any_is_remote() ? qfs_budget()->remote : 0;

    return qfs_free_memory_less(qfs_free_memory_measure(""),
                                qfs_budget()->reserve + remote + (uint64_t)promised);
}

void qfs_budget_promise(int64_t bytes)
{
    promised += bytes;
}
