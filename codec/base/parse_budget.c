#include "codec/base/parse_budget.h"

#include "codec/base/scope.h"
#include "codec/base/size.h"

#include <malloc.h>

enum {
    SMALL_MAX = 16 << 20,
    /* A parse with no processor time for so long waits for its store, and loses the turn. */
    STALL_US = 2 * G_USEC_PER_SEC,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static struct turn {
    uint64_t number; /* 0 while nobody has it */
    clockid_t clock; /* of its thread's processor time */
} turn;
static uint64_t turns;

static _Thread_local bool is_counting;
static _Thread_local uint64_t counted;
static _Thread_local uint64_t own_turn; /* taken once the count is past SMALL_MAX */

void qfs_parse_budget_begin(void)
{
    is_counting = true;
    counted = own_turn = 0;
}

static int64_t progress(void)
{
    struct timespec used = {0};

    clock_gettime(turn.clock, &used);
    return used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

static void take_turn(void)
{
    QFS_LOCK_SCOPE(&lock);

    while (turn.number) {
        uint64_t awaited = turn.number;
        int64_t before = progress();

        if (!qfs_wait_at_most(&turn_ended, &lock, STALL_US) && turn.number == awaited &&
            progress() == before)
            break;
    }
    turn.number = own_turn = ++turns;
    pthread_getcpuclockid(pthread_self(), &turn.clock);
}

void qfs_parse_budget_add(uint64_t bytes)
{
    if (!is_counting)
        return;
    counted = qfs_size_add(counted, bytes);
    if (!own_turn && counted > SMALL_MAX) {
        take_turn();
        /* What the last one freed lies in its own thread's arena, where this one cannot use it. */
        malloc_trim(0);
    }
}

uint64_t qfs_parse_budget_end(void)
{
    QFS_LOCK_SCOPE(&lock);

    is_counting = false;
    if (own_turn && turn.number == own_turn) {
        turn.number = 0;
        pthread_cond_signal(&turn_ended);
    }
    return counted;
}
