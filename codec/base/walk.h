/* Follows a path a name at a time over descriptors, and keeps each folder on the way. */
#pragma once

#include "codec/base/error.h"

#include <stdint.h>
#include <sys/stat.h>

struct qfs_waypoint {
    int fd; /* O_PATH */
    struct stat stat;
    char *path;        /* absolute, with no link in it */
    uint64_t birth_ns; /* 0 if the filesystem does not tell */
    bool is_mount_root;
};

/* Is told of each folder that a walk looks into. */
struct qfs_walk_visitor {
    void (*visit)(void *context, int folder, const struct stat *stat);
    void *context;
};

struct qfs_walk {
    dev_t own_mount; /* is never entered, as a daemon that asks itself may wait for ever; or 0 */
    bool renumbers;  /* see renumber.h */
    const struct qfs_walk_visitor *visitor; /* may be NULL */

    GArray *places; /* the way down to where it stands; ".." goes back along it */
    GString *rest;
    unsigned links;
    bool met_foreign_link; /* one that belongs to a foreign user */
    char *barred;          /* if it came to `own_mount`: where it was going */
};

/*
 * Walks `path` from `folder`, whose own path is `folder_path`, or from "/" if `folder` is AT_FDCWD.
 * Triggers automounts. Returns false with errno set. Either way the walk is to be cleared.
 */
bool qfs_walk_run(struct qfs_walk *walk, int folder, const char *folder_path, const char *path);
void qfs_walk_clear(struct qfs_walk *walk);

typedef struct qfs_walk qfs_walk;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_walk, qfs_walk_clear)

static inline struct qfs_waypoint *qfs_waypoint_at(const GArray *places, guint index)
{
    return &g_array_index(places, struct qfs_waypoint, index);
}

static inline struct qfs_waypoint *qfs_waypoint_last(const GArray *places)
{
    return qfs_waypoint_at(places, places->len - 1);
}

/* Whether opening it with O_DIRECTORY could have mounted something there. */
bool qfs_walk_may_be_automount(int fd);

/* Whether that is neither root nor this user. */
bool qfs_user_is_foreign(uid_t user);

/* Whether a path is `folder`, or below it. */
bool qfs_path_is_within(const char *path, const char *folder);

/* Whether it is within any of these. */
bool qfs_path_is_within_any(const char *path, const GPtrArray *folders);
