/* The memory that holds chunks of remote files, for all of them. Calls need the caller's lock. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    QFS_CHUNK_SIZE = 2 << 20,
};

struct qfs_chunk_memory {
    char *bytes;      /* NULL if it has none */
    gint64 needed_to; /* the time from which another chunk may have them */
    gint64 used_at;   /* they were last filled or copied */
    unsigned users;   /* threads that are filling or copying them */
};

void qfs_remote_memory_set_capacity(uint64_t capacity);
uint64_t qfs_remote_memory_capacity(void);

/*
 * Finds memory for a chunk. If all is taken, it is that of the chunk that has been needless the
 * longest, or else, if `is_urgent`, of the one that is needed last and not in use. `*loser` is that
 * chunk, or NULL.
 */
bool qfs_remote_memory_get(struct qfs_chunk_memory *chunk, bool is_urgent,
                           struct qfs_chunk_memory **loser);

/* Gives it back to the system. */
void qfs_remote_memory_put(struct qfs_chunk_memory *chunk);
