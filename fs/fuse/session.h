/* The life of one mount. */
#pragma once

#include "codec/model/model.h"
#include "fs/read/engine.h"

struct qfs_session_options {
    const char *store;        /* absolute */
    const char *mount_point;  /* absolute */
    const char *fuse_options; /* as for mount -o; may be empty */
    char **pin_globs;         /* ends with NULL; may be NULL */
    struct qfs_model_options model;
    struct qfs_engine_options engine;
    void (*ready)(void *context); /* called once the mount works */
    void *context;
};

/* Mounts, serves until unmounted or signalled, and unmounts. */
bool qfs_session_run(const struct qfs_session_options *options, GError **error);
