/*
 * The top of a store, and the only way from a path in it to a file. Paths are walked a name at a
 * time over descriptors, so the file that was checked is the file that is opened.
 */
#pragma once

#include "codec/base/walk.h"

struct qfs_root {
    int fd;                /* as it was opened; -1 once only the follower is needed */
    char *path;            /* of that: absolute, with no link in it */
    dev_t own_mount;       /* is never entered; or 0 */
    GPtrArray *link_roots; /* such paths of other folders that links may lead into; NULL for any */
    struct qfs_follower *follower; /* unless NULL: finds the top, in place of `fd` */
};

/*
 * Returns an O_PATH descriptor, or -1 with errno set: to EXDEV for a link that leads where it may
 * not, and to EIO while a store that is followed is unusable. With no `root`, the kernel walks from
 * the working directory. `visitor` may be NULL.
 */
int qfs_root_find(const struct qfs_root *root, const char *path, struct stat *stat,
                  const struct qfs_walk_visitor *visitor);

bool qfs_root_stat(const struct qfs_root *root, const char *path, struct stat *stat);

/* A path that leads to what a descriptor stands for, whatever has become of its name. */
char *qfs_root_handle(int fd);

/* Opens what was found, for reading. */
int qfs_root_reopen(int found);
