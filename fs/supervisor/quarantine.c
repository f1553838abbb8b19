#include "fs/store/quarantine.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
    DEATHS_MAX = 4,
    SUSPECTS_MAX = 64,
    HELD_MAX = 4096,
    WARY_US = 2 * G_USEC_PER_SEC,
};

struct suspect {
    struct qfs_identity model;
    uint64_t task;
    unsigned deaths; /* counts the present try too */
};

/* Shared by all the workers of a mount, of which one lives at a time. */
static struct memory {
    struct suspect suspects[SUSPECTS_MAX];
    unsigned last_suspect;
    struct qfs_identity held[HELD_MAX];
    _Atomic unsigned held_count;
} * memory;

static gint64 wary_until;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct suspect *running; /* while this thread has the turn */

bool qfs_quarantine_share(GError **error)
{
    void *shared =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    memory = shared == MAP_FAILED ? NULL : shared;
    return memory || qfs_fail_errno(error, "cannot map memory to share with the workers");
}

void qfs_quarantine_be_wary(void)
{
    wary_until = g_get_monotonic_time() + WARY_US;
}

/* A file that is renamed or has its mode changed is as deadly as before. */
static struct qfs_identity identity_of(const struct qfs_source *model)
{
    struct qfs_identity identity = qfs_identity_of(&model->stat);

    identity.changed = (struct timespec){0};
    return identity;
}

static bool same_model(struct qfs_identity a, struct qfs_identity b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

bool qfs_quarantine_holds(const struct qfs_source *model)
{
    for (unsigned i = 0; memory && i < memory->held_count; i++) {
        if (same_model(memory->held[i], identity_of(model)))
            return true;
    }
    return false;
}

static struct suspect *suspect_for(struct qfs_identity model, uint64_t task)
{
    struct suspect *unused = NULL;

    for (struct suspect *suspect = memory->suspects; suspect < memory->suspects + SUSPECTS_MAX;
         suspect++) {
        if (suspect->deaths == 0)
            unused = suspect;
        else if (suspect->task == task && same_model(suspect->model, model))
            return suspect;
    }
    if (!unused)
        unused = &memory->suspects[++memory->last_suspect % SUSPECTS_MAX];
    *unused = (struct suspect){model, task};
    return unused;
}

bool qfs_quarantine_begin(const struct qfs_source *model, uint64_t task, GError **error)
{
    if (wary_until && g_get_monotonic_time() < wary_until) {
        pthread_mutex_lock(&turn);
        running = suspect_for(identity_of(model), task);
        if (running->deaths++ >= DEATHS_MAX && memory->held_count < HELD_MAX) {
            memory->held[memory->held_count] = running->model;
            memory->held_count++;
        }
    }
    if (!qfs_quarantine_holds(model))
        return true;
    qfs_quarantine_end();
    return qfs_fail(error,
                    "%s: it was set aside, as reading it killed the worker %d times; replace it, "
                    "or mount again, for another try",
                    model->path, DEATHS_MAX);
}

void qfs_quarantine_end(void)
{
    if (!running)
        return;
    running->deaths = 0;
    running = NULL;
    pthread_mutex_unlock(&turn);
}
