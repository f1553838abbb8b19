/*
 * Finds a store by its name, again and again, since it may be remounted, swapped or made anew.
 * Thread-safe, and holds no lock while it waits for a filesystem.
 */
#pragma once

#include "codec/base/walk.h"

#include <stdint.h>

/* Where the name led at one moment. Immutable and reference-counted. */
struct qfs_top {
    _Atomic unsigned references;
    GArray *way; /* of struct qfs_waypoint: any folders that count for access, then the store */
    gint64 found_at;
};

void qfs_top_unref(struct qfs_top *top);

typedef struct qfs_top qfs_top;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_top, qfs_top_unref)

/* The store as it was opened before the mount was made. All of it stays the caller's. */
struct qfs_follower_origin {
    const char *name; /* absolute */
    const char *path; /* what that resolved to */
    int fd;
    dev_t own_mount;
    const GPtrArray *link_roots; /* NULL unless other users may enter */
};

/* Digests of the folders above a store. */
struct qfs_above {
    uint64_t inodes;
    uint64_t access; /* their owners and modes */
};

/* The store as the mount first found it. Plain data, for a process that takes the mount over. */
struct qfs_anchor {
    char path[PATH_MAX];
    char mount_point[PATH_MAX]; /* of the filesystem that it was last seen on */
    struct qfs_above above;
};

struct qfs_follower;

struct qfs_follower *qfs_follower_new(const struct qfs_follower_origin *origin, GError **error);
void qfs_follower_free(struct qfs_follower *follower);

void qfs_follower_get_anchor(struct qfs_follower *follower, struct qfs_anchor *anchor);

/* Only before other threads use the follower. */
void qfs_follower_set_anchor(struct qfs_follower *follower, const struct qfs_anchor *anchor);

/* Whether the mount covers the store. Only then is the origin's descriptor ever used. */
bool qfs_follower_is_covered(const struct qfs_follower *follower);

/* The top as of a moment ago. Fails if the store is unusable. */
struct qfs_top *qfs_follower_top(struct qfs_follower *follower, GError **error);

/* Fails, with the reason, unless the store can be found and listed right now. */
bool qfs_follower_probe(struct qfs_follower *follower, GError **error);

/* Closes the top, which would keep an idle store from being unmounted. */
void qfs_follower_let_go(struct qfs_follower *follower);
