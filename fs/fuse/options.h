/* What a mount is asked to be. */
#pragma once

#include "codec/model/model.h"
#include "fs/read/engine.h"

struct qfs_session_options {
    const char *store;        /* absolute */
    const char *mount_point;  /* absolute, or /dev/fd/N */
    const char *fuse_options; /* as for mount -o; may be empty */
    char **pin_globs;         /* ends with NULL; may be NULL */
    char **link_roots;        /* absolute; likewise */
    bool never_pins;
    bool replaces;
    struct qfs_model_options model;
    struct qfs_engine_options engine;
    void (*detach)(void *context);   /* called in every process once the mount works */
    void (*announce)(void *context); /* called after that, once */
    void *context;
};
