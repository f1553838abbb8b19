/*
 * The state of a remote file, and the choice of what its streams fetch next. It is the part of
 * remote.c that neither waits nor reads. Calls need that file's lock.
 */
#pragma once

#include "codec/base/remote/memory.h"
#include "codec/base/remote/stream.h"

#include <pthread.h>

enum {
    QFS_STREAMS_MAX = 8,
};

enum qfs_chunk_state {
    QFS_CHUNK_ABSENT,
    QFS_CHUNK_WANTED,
    QFS_CHUNK_LOADING,
    QFS_CHUNK_READY,
};

struct qfs_chunk {
    struct qfs_chunk_memory memory; /* comes first, so that it leads back to its chunk */
    struct qfs_remote *remote;      /* NULL unless it has been requested */
    GList link;                     /* in `wanted` */
    enum qfs_chunk_state state;
    unsigned waiters;
    uint32_t unread; /* how many of its bytes have yet to be copied */
    uint64_t turn;   /* its place among the requests */
};

struct qfs_remote_stream {
    struct qfs_remote *remote; /* NULL if it has no thread */
    pthread_cond_t has_work;
    int fd;
    size_t next;  /* the chunk after its last batch */
    size_t count; /* of the batch that it is reading, or 0 */
    gint64 worked_at;
};

struct qfs_remote {
    int fd; /* -1 once closed */
    struct stat stat;
    enum qfs_store_kind kind;
    qfs_unchanged_fn *is_unchanged;
    pthread_cond_t loaded;
    GQueue wanted; /* of struct qfs_chunk, the most pressing first */
    struct qfs_remote_stream streams[QFS_STREAMS_MAX];
    unsigned threads, failures;
    enum qfs_store_habit habit;
    size_t held;               /* chunks that have memory */
    uint64_t turns, turn_read; /* the last turn that was given out, and the latest that was read */
    gint64 used_at, freed_at;  /* a reader last came, and last finished with a chunk */
    size_t count;
    struct qfs_chunk chunks[];
};

/* How many chunks the memory holds. */
size_t qfs_remote_room(void);

/* A chunk that somebody waits for is wanted before all others. */
void qfs_chunk_set_state(struct qfs_chunk *chunk, enum qfs_chunk_state state);
void qfs_remote_want(struct qfs_remote *remote, struct qfs_chunk *chunk, uint64_t turn);

/* False for an index outside the file. */
bool qfs_remote_is_wanted(const struct qfs_remote *remote, size_t index);

/* Then a reader that is ahead of the others waits for them, and takes nothing that they need. */
bool qfs_remote_is_freeing_memory(const struct qfs_remote *remote);

/* Where to send a stream for the most pressing chunk that none will reach. False if nowhere. */
bool qfs_remote_choose_start(const struct qfs_remote *remote, size_t *start);

/* Makes the short gaps between the requests before a stream wanted too, so that it reads on. */
void qfs_remote_fill_gaps(struct qfs_remote *remote, const struct qfs_remote_stream *stream);
