#include "fs/memory/budget.h"

#include <pthread.h>

enum {
    BLOCKS_MAX = 256 << 20,
    OPERANDS_MAX = 1 << 30,
    PARSES_MAX = 32 << 20,
    RESERVE_MAX = 512 << 20,
};

static struct qfs_budget budget;
static _Atomic int64_t promised;

/* The shares leave half for the threads' buffers, open models and the source's pages. */
struct qfs_budget qfs_budget_divide(uint64_t limit)
{
    return (struct qfs_budget){
        .blocks = MIN(limit / 8, BLOCKS_MAX),
        .operands = MIN(limit / 4, OPERANDS_MAX),
        .parses = MIN(limit / 16, PARSES_MAX),
        .reserve = MIN(limit / 2, RESERVE_MAX),
    };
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
    return qfs_free_memory_less(qfs_free_memory_measure(""),
                                qfs_budget()->reserve + (uint64_t)promised);
}

void qfs_budget_promise(int64_t bytes)
{
    promised += bytes;
}
