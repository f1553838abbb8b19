/* Requests that wait without a thread, in a queue for each subject. It needs its caller's lock. */
#pragma once

#include "fs/schedule/request.h"

#include <glib.h>

struct qfs_backlog {
    GHashTable *queues; /* a subject to a GQueue of requests, which is never empty */
    unsigned count;
};

struct qfs_backlog qfs_backlog_make(void);
void qfs_backlog_clear(struct qfs_backlog *backlog);

/* Keeps a copy. */
void qfs_backlog_add(struct qfs_backlog *backlog, uint64_t subject,
                     const struct fuse_in_header *request);

/* The oldest request under a subject, to be freed by the caller; or NULL. */
struct fuse_in_header *qfs_backlog_take(struct qfs_backlog *backlog, uint64_t subject);

/* Adds a copy of each request to an array. */
void qfs_backlog_copy(const struct qfs_backlog *backlog, GPtrArray *copies);

/* Drops the request of which this is a copy, if it is there under that subject. */
void qfs_backlog_remove(struct qfs_backlog *backlog, uint64_t subject,
                        const struct fuse_in_header *request);
