#include "codec/base/parse_budget.h"

#include "codec/base/size.h"

#include <malloc.h>
#include <pthread.h>

enum {
    SMALL_MAX = 16 << 20,
};

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_counting;
static _Thread_local uint64_t counted; /* past SMALL_MAX, this thread has the turn */

void qfs_parse_budget_begin(void)
{
    is_counting = true;
    counted = 0;
}

void qfs_parse_budget_add(uint64_t bytes)
{
    bool has_turn = counted > SMALL_MAX;

    if (!is_counting)
        return;
    counted = qfs_size_add(counted, bytes);
    if (!has_turn && counted > SMALL_MAX) {
        pthread_mutex_lock(&turn);
        /* What the last one freed lies in its own thread's arena, where this one cannot use it. */
        malloc_trim(0);
    }
}

uint64_t qfs_parse_budget_end(void)
{
    is_counting = false;
    if (counted > SMALL_MAX)
        pthread_mutex_unlock(&turn);
    return counted;
}
