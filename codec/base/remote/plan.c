#include "codec/base/remote/plan.h"

enum {
    /* On a store that does not read ahead by itself, streams work so many chunks apart. */
    SPACING = 8,
    /* A stream begins up to so many chunks early, if that saves another seek. */
    REWIND_MAX = 8,
    /* A seek makes a store that reads ahead throw away about so many chunks. */
    GAP_MAX = 12,
    /* Memory that readers have been freeing within this time is worth waiting for. */
    PROGRESS_US = G_USEC_PER_SEC,
};

size_t qfs_remote_room(void)
{
    return qfs_remote_memory_capacity() / QFS_CHUNK_SIZE;
}

void qfs_chunk_set_state(struct qfs_chunk *chunk, enum qfs_chunk_state state)
{
    if (chunk->state == QFS_CHUNK_WANTED)
        g_queue_unlink(&chunk->remote->wanted, &chunk->link);
    chunk->remote->held +=
        (size_t)(state >= QFS_CHUNK_LOADING) - (size_t)(chunk->state >= QFS_CHUNK_LOADING);
    chunk->state = state;
    chunk->link.data = chunk;
    if (state == QFS_CHUNK_WANTED)
        (chunk->waiters ? g_queue_push_head_link : g_queue_push_tail_link)(&chunk->remote->wanted,
                                                                           &chunk->link);
}

void qfs_remote_want(struct qfs_remote *remote, struct qfs_chunk *chunk, uint64_t turn)
{
    chunk->remote = remote;
    chunk->turn = turn;
    qfs_chunk_set_state(chunk, QFS_CHUNK_WANTED);
}

bool qfs_remote_is_wanted(const struct qfs_remote *remote, size_t index)
{
    return index < remote->count && remote->chunks[index].state == QFS_CHUNK_WANTED;
}

bool qfs_remote_is_freeing_memory(const struct qfs_remote *remote)
{
    return remote->held > qfs_remote_room() / 4 &&
           g_get_monotonic_time() - remote->freed_at < PROGRESS_US;
}

/* Whether no stream will come to a wanted chunk soon by reading on. */
static bool needs_stream(const struct qfs_remote *remote, size_t index)
{
    size_t reach = remote->habit == QFS_STORE_WAITS ? SPACING : qfs_remote_room();
    bool will_resume = qfs_remote_is_freeing_memory(remote);

    for (const struct qfs_remote_stream *each = remote->streams;
         each < remote->streams + QFS_STREAMS_MAX; each++) {
        size_t at = each->next;

        if (!each->remote || (each->count == 0 && !will_resume) || at > index ||
            index - at >= reach)
            continue;
        while (at < index && qfs_remote_is_wanted(remote, at))
            at++;
        if (at == index)
            return false;
    }
    return true;
}

/* The last requests have gaps that later ones will fill, so they are not worth a seek yet. */
static bool is_due(const struct qfs_remote *remote, const struct qfs_chunk *chunk)
{
    size_t soon = qfs_remote_room() / (remote->habit == QFS_STORE_WAITS ? 4 : 8);

    return (chunk->waiters || chunk->turn <= remote->turn_read + soon) &&
           needs_stream(remote, (size_t)(chunk - remote->chunks));
}

bool qfs_remote_choose_start(const struct qfs_remote *remote, size_t *start)
{
    GList *link = remote->wanted.head;

    while (link && !is_due(remote, link->data))
        link = link->next;
    if (!link)
        return false;

    size_t index = (size_t)((struct qfs_chunk *)link->data - remote->chunks);
    size_t first = index;

    while (!remote->chunks[index].waiters && index - first < REWIND_MAX &&
           qfs_remote_is_wanted(remote, first - 1) && needs_stream(remote, first - 1))
        first--;

    *start = first;
    return true;
}

void qfs_remote_fill_gaps(struct qfs_remote *remote, const struct qfs_remote_stream *stream)
{
    struct qfs_chunk *chunks = remote->chunks;
    size_t gap = stream->next;

    for (size_t at = gap; at < remote->count && chunks[at].state < QFS_CHUNK_LOADING &&
                          at - gap <= MIN(GAP_MAX, qfs_remote_room() / 8);
         at++) {
        for (; chunks[at].state == QFS_CHUNK_WANTED && gap <= at; gap++) {
            if (gap < at) {
                qfs_remote_want(remote, &chunks[gap], chunks[at].turn);
                remote->turns++;
            }
        }
    }
}
