#include "codec/base/remote/memory.h"

#include <sys/mman.h>

enum {
    /* Readers that took each other's latest chunks would fetch them again and again. */
    FRESH_US = G_USEC_PER_SEC / 2,
};

static _Atomic uint64_t limit;
static GQueue holders; /* of struct qfs_chunk_memory */

void qfs_remote_memory_set_capacity(uint64_t capacity)
{
    limit = capacity;
}

uint64_t qfs_remote_memory_capacity(void)
{
    return limit;
}

static GList *find_loser(bool is_urgent)
{
    GList *first = NULL;
    GList *last = NULL;
    gint64 now = g_get_monotonic_time();
    gint64 earliest = G_MAXINT64;
    gint64 latest = G_MININT64;

    for (GList *link = holders.head; link; link = link->next) {
        const struct qfs_chunk_memory *holder = link->data;

        if (holder->users == 0 && holder->needed_to < earliest) {
            first = link;
            earliest = holder->needed_to;
        }
        if (holder->users == 0 && holder->needed_to >= latest && now - holder->used_at > FRESH_US) {
            last = link;
            latest = holder->needed_to;
        }
    }
    if (earliest <= now)
        return first;
    if (!is_urgent)
        return NULL;
    return last ? last : first;
}

bool qfs_remote_memory_get(struct qfs_chunk_memory *chunk, bool is_urgent,
                           struct qfs_chunk_memory **loser)
{
    char *bytes =
        holders.length < limit / QFS_CHUNK_SIZE
            ? mmap(NULL, QFS_CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
            : MAP_FAILED;

    *loser = NULL;
    if (bytes != MAP_FAILED) {
        madvise(bytes, QFS_CHUNK_SIZE, MADV_HUGEPAGE);
        chunk->bytes = bytes;
        g_queue_push_tail(&holders, chunk);
        return true;
    }

    GList *link = find_loser(is_urgent);

    if (!link)
        return false;
    *loser = link->data;
    chunk->bytes = g_steal_pointer(&(*loser)->bytes);
    link->data = chunk;
    return true;
}

void qfs_remote_memory_put(struct qfs_chunk_memory *chunk)
{
    munmap(g_steal_pointer(&chunk->bytes), QFS_CHUNK_SIZE);
    g_queue_remove(&holders, chunk);
}
