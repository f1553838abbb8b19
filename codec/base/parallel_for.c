#include "codec/base/parallel_for.h"

#include "codec/base/scope.h"

#include <stdatomic.h>

struct run {
    const struct qfs_parallel_loop *loop;
    _Atomic uint64_t next;
    pthread_mutex_t lock;
    uint64_t failed_at; /* the count of steps, while none has failed */
    GError *error;
};

/* Takes over the error. */
static void note_failure(struct run *run, uint64_t index, GError *error)
{
    QFS_LOCK_SCOPE(&run->lock);

    run->next = run->loop->count;
    if (index < run->failed_at) {
        g_clear_error(&run->error);
        run->failed_at = index;
        run->error = error;
    } else {
        g_clear_error(&error);
    }
}

static void *take_steps(void *pointer)
{
    struct run *run = pointer;
    const struct qfs_parallel_loop *loop = run->loop;
    void *scratch = loop->new_scratch ? loop->new_scratch(loop->context) : NULL;

    for (uint64_t index; (index = atomic_fetch_add(&run->next, 1)) < loop->count;) {
        GError *error = NULL;

        if (!loop->step(loop->context, scratch, index, &error))
            note_failure(run, index, error);
    }
    if (scratch)
        loop->free_scratch(scratch);
    return NULL;
}

bool qfs_parallel_for(const struct qfs_parallel_loop *loop, GError **error)
{
    struct run run = {loop, .lock = PTHREAD_MUTEX_INITIALIZER, .failed_at = loop->count};
    size_t threads = MIN(loop->threads, loop->count);
    g_autofree pthread_t *helpers = threads > 1 ? g_new(pthread_t, threads) : NULL;
    size_t started = 0;

    while (started + 1 < threads && pthread_create(&helpers[started], NULL, take_steps, &run) == 0)
        started++;
    take_steps(&run);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    if (run.error)
        g_propagate_error(error, run.error);
    return run.failed_at == loop->count;
}
