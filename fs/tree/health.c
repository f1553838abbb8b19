#include "fs/tree/health.h"

#include "codec/base/mount_facts.h"
#include "codec/base/scope.h"
#include "codec/base/text.h"

enum {
    PATIENCE_US = 3 * G_USEC_PER_SEC,
    /* Each probe that hangs keeps a thread. With this many, the next waits for a reason to hope. */
    HUNG_PROBES = 4,
    HUNG_PAUSE_US = 60 * G_USEC_PER_SEC,
    PROBES_MAX = 256,
};

struct qfs_health {
    struct qfs_follower *follower;
    const char *name;

    pthread_mutex_t lock;
    pthread_cond_t ended;
    unsigned running;
    uint64_t latest; /* the number of the last probe to start; the rest is about that one */
    gint64 began;
    guint mounts;  /* a digest of the mount table at that time */
    bool is_open;  /* it has not ended */
    char *problem; /* what it found */
};

struct probe {
    struct qfs_health *health;
    uint64_t number;
};

struct qfs_health *qfs_health_new(struct qfs_follower *follower, const char *name)
{
    struct qfs_health *health = g_new(struct qfs_health, 1);

    *health =
        (struct qfs_health){follower, name, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return health;
}

bool qfs_health_try_free(struct qfs_health *health)
{
    pthread_mutex_lock(&health->lock);

    bool is_idle = health->running == 0;

    pthread_mutex_unlock(&health->lock);
    if (is_idle) {
        g_free(health->problem);
        g_free(health);
    }
    return is_idle;
}

static void *run_probe(void *pointer)
{
    g_autofree struct probe *probe = pointer;
    struct qfs_health *health = probe->health;
    g_autoptr(GError) error = NULL;

    qfs_follower_probe(health->follower, &error);
    qfs_follower_let_go(health->follower);

    QFS_LOCK_SCOPE(&health->lock);

    health->running--;
    if (probe->number == health->latest) {
        g_free(health->problem);
        health->problem = error ? qfs_text_printable(error->message) : NULL;
        health->is_open = false;
        pthread_cond_broadcast(&health->ended);
    }
    return NULL;
}

/* A probe can hang for good on a store that has been replaced since, so others may follow it. */
static bool needs_probe(const struct qfs_health *health, guint mounts)
{
    gint64 age = g_get_monotonic_time() - health->began;

    if (!health->is_open)
        return true;
    if (health->running >= PROBES_MAX)
        return false;
    return mounts != health->mounts ||
           age > (health->running < HUNG_PROBES ? PATIENCE_US : HUNG_PAUSE_US);
}

/* Returns an errno, or 0. */
static int start_probe(struct qfs_health *health, guint mounts)
{
    struct probe *probe = g_memdup2(&(struct probe){health, health->latest + 1}, sizeof *probe);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run_probe, probe);

    if (failure) {
        g_free(probe);
        return failure;
    }
    pthread_detach(thread);
    health->running++;
    health->latest++;
    health->began = g_get_monotonic_time();
    health->mounts = mounts;
    health->is_open = true;
    return 0;
}

char *qfs_health_problem(struct qfs_health *health)
{
    g_autofree char *table = qfs_mount_facts_table();
    guint mounts = g_str_hash(table ? table : "");
    QFS_LOCK_SCOPE(&health->lock);
    int failure = needs_probe(health, mounts) ? start_probe(health, mounts) : 0;
    gint64 deadline = health->began + PATIENCE_US;
    g_autofree char *name = qfs_text_printable(health->name);

    if (failure)
        return g_strdup_printf("%s: cannot probe the store: %s", name, g_strerror(failure));
    while (health->is_open && g_get_monotonic_time() < deadline)
        qfs_wait_at_most(&health->ended, &health->lock, deadline - g_get_monotonic_time());
    if (health->is_open)
        return g_strdup_printf("%s: the store has not answered in %d s", name,
                               PATIENCE_US / G_USEC_PER_SEC);
    return g_strdup(health->problem);
}
