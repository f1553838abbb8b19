#include "fs/tree/races.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"

enum {
    LIFE_US = 2 * G_USEC_PER_SEC,
    /* A second try comes at once, unless its thread is kept from running. */
    RETRY_LIFE_US = 10 * G_USEC_PER_SEC,
    /* Bounds the descriptors that a store in constant change can tie up. */
    HOLDS_MAX = 32,
};

struct hold {
    struct qfs_entry *entry; /* NULL in a free place */
    uint64_t handle;
    gint64 since;
};

struct qfs_races {
    struct qfs_nodes *nodes;
    pthread_mutex_t lock;
    GHashTable *losses;  /* a path to the gint64 time of its last */
    GHashTable *retries; /* likewise for a retry_key() */
    struct hold holds[HOLDS_MAX];
};

struct qfs_races *qfs_races_new(struct qfs_nodes *nodes)
{
    struct qfs_races *races = g_new(struct qfs_races, 1);

    *races = (struct qfs_races){
        .nodes = nodes,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .losses = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free),
        .retries = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return races;
}

/* This may wait for a version, so the lock must not be held. */
static void release(struct qfs_races *races, struct hold hold)
{
    if (hold.entry) {
        qfs_nodes_close(races->nodes, hold.entry->stat.st_ino, hold.handle, NULL);
        qfs_entry_unref(hold.entry);
    }
}

void qfs_races_free(struct qfs_races *races)
{
    for (size_t i = 0; i < HOLDS_MAX; i++)
        release(races, races->holds[i]);
    g_hash_table_unref(races->losses);
    g_hash_table_unref(races->retries);
    g_free(races);
}

void qfs_races_note_loss(struct qfs_races *races, const struct qfs_entry *entry)
{
    QFS_LOCK_SCOPE(&races->lock);
    gint64 now = g_get_monotonic_time();

    g_hash_table_insert(races->losses, g_strdup(entry->path), g_memdup2(&now, sizeof now));
}

/* Threads that cannot be told apart go by the path, or all together. */
static void *retry_key(pid_t thread, const struct qfs_entry *entry)
{
    if (thread || !entry)
        return GINT_TO_POINTER(thread);
    return GSIZE_TO_POINTER(qfs_text_hash(entry->path) | UINT64_C(1) << 32);
}

void qfs_races_note_retry(struct qfs_races *races, pid_t thread, const struct qfs_entry *entry)
{
    QFS_LOCK_SCOPE(&races->lock);
    gint64 now = g_get_monotonic_time();

    g_hash_table_insert(races->retries, retry_key(thread, entry), g_memdup2(&now, sizeof now));
}

bool qfs_races_may_be_retry(struct qfs_races *races, pid_t thread, const struct qfs_entry *entry)
{
    QFS_LOCK_SCOPE(&races->lock);

    if (thread)
        return g_hash_table_remove(races->retries, retry_key(thread, entry));
    return g_hash_table_contains(races->retries, retry_key(0, entry)) ||
           g_hash_table_contains(races->retries, retry_key(0, NULL));
}

bool qfs_races_is_contested(struct qfs_races *races, const struct qfs_entry *entry)
{
    QFS_LOCK_SCOPE(&races->lock);

    return entry->version && g_hash_table_contains(races->losses, entry->path);
}

/* Puts a hold in place of that on the same inode, or else of the oldest, and returns that one. */
static struct hold exchange(struct qfs_races *races, struct hold hold)
{
    QFS_LOCK_SCOPE(&races->lock);
    struct hold *place = races->holds;

    for (struct hold *other = races->holds; other < races->holds + HOLDS_MAX; other++) {
        if (other->entry && other->entry->stat.st_ino == hold.entry->stat.st_ino) {
            place = other;
            break;
        }
        if (other->since < place->since)
            place = other;
    }

    struct hold displaced = *place;

    *place = hold;
    return displaced;
}

bool qfs_races_hold(struct qfs_races *races, struct qfs_entry *file, uint64_t request)
{
    uint64_t handle = request | QFS_HANDLE_OWN;
    g_autoptr(GError) error = NULL;
    struct qfs_entry *entry = qfs_nodes_open(races->nodes, file, handle, &error);

    if (entry)
        release(races, exchange(races, (struct hold){entry, handle, g_get_monotonic_time()}));
    return entry || error->code != ESTALE;
}

static gboolean is_old(void *unused_key, void *time, void *life)
{
    return g_get_monotonic_time() - *(gint64 *)time > GPOINTER_TO_INT(life);
}

void qfs_races_sweep(struct qfs_races *races)
{
    struct hold old[HOLDS_MAX] = {0};

    pthread_mutex_lock(&races->lock);
    g_hash_table_foreach_remove(races->losses, is_old, GINT_TO_POINTER(LIFE_US));
    g_hash_table_foreach_remove(races->retries, is_old, GINT_TO_POINTER(RETRY_LIFE_US));
    for (size_t i = 0; i < HOLDS_MAX; i++) {
        if (is_old(NULL, &races->holds[i].since, GINT_TO_POINTER(LIFE_US))) {
            old[i] = races->holds[i];
            races->holds[i] = (struct hold){0};
        }
    }
    pthread_mutex_unlock(&races->lock);
    for (size_t i = 0; i < HOLDS_MAX; i++)
        release(races, old[i]);
}
