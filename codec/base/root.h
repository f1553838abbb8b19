/*
 * The top of a store, and the only way from a path in it to a file. Paths are walked a name at a
 * time over descriptors, so the file that was checked is the file that is opened.
 */
#pragma once

#include "codec/base/error.h"

#include <sys/stat.h>

struct qfs_root {
    int fd;
    dev_t own_mount;    /* is never entered, as a daemon that asks itself may wait for ever; or 0 */
    GArray *link_roots; /* of struct stat: the folders that links may lead into; NULL for any */
};

/* Is told of each folder that a walk looks into. */
struct qfs_root_visitor {
    void (*visit)(void *context, int folder, const struct stat *stat);
    void *context;
};

/*
 * Returns an O_PATH descriptor, or -1 with errno set: to EXDEV for a link that leads where it may
 * not. With no `root`, the kernel walks from the working directory. `visitor` may be NULL.
 */
int qfs_root_find(const struct qfs_root *root, const char *path, struct stat *stat,
                  const struct qfs_root_visitor *visitor);

bool qfs_root_stat(const struct qfs_root *root, const char *path, struct stat *stat);

/* A path that leads to what a descriptor stands for, whatever has become of its name. */
char *qfs_root_handle(int fd);

/* Opens what was found, for reading. */
int qfs_root_reopen(int found);
