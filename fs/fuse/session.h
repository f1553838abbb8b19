/* The life of one mount. */
#pragma once

#include "codec/model/model.h"
#include "fs/read/engine.h"

struct qfs_session_options {
    const char *store;        /* absolute */
    const char *mount_point;  /* absolute, or /dev/fd/N */
    const char *fuse_options; /* as for mount -o; may be empty */
    char **pin_globs;         /* ends with NULL; may be NULL */
    char **link_roots;        /* absolute; likewise */
    struct qfs_model_options model;
    struct qfs_engine_options engine;
    void (*detach)(void *context);   /* called in every process once the mount works */
    void (*announce)(void *context); /* called after that, once */
    void *context;
};

/* Whether a mount point stands for a /dev/fuse descriptor that another program has mounted. */
bool qfs_session_is_handed_over(const char *mount_point);

/* Mounts, serves until unmounted or signalled, and unmounts. Returns in each worker as well. */
bool qfs_session_run(const struct qfs_session_options *options, GError **error);
