/* Brings part of a mounted file into the page cache, on the calling thread's time and cgroup. */
#pragma once

#include "codec/view/view.h"

#include <fcntl.h>

/* Flags that mean nothing on a read-only file. They tell the daemon that no reader is behind it. */
#define QFS_PULL_FLAGS (O_APPEND | O_NONBLOCK)

static inline bool qfs_is_pull(int open_flags)
{
    return (open_flags & QFS_PULL_FLAGS) == QFS_PULL_FLAGS;
}

enum {
    /* Enough to keep the daemon's threads busy. Any other read may have to queue behind them. */
    QFS_PULL_DEPTH = 4,
};

struct qfs_pull {
    int fd;
    uint64_t ends[QFS_PULL_DEPTH]; /* of the ranges in flight, or 0 */
    unsigned oldest;
};

/* Each of these sets errno if it fails. */
bool qfs_pull_open(struct qfs_pull *pull, int directory, const char *path);

/* Asks for a range, once there is room for it among those in flight. */
bool qfs_pull_range(struct qfs_pull *pull, struct qfs_range range);

/* Waits for the ranges in flight. */
bool qfs_pull_finish(struct qfs_pull *pull);

void qfs_pull_close(struct qfs_pull *pull);
