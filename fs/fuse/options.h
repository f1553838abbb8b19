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
    const char *socket;       /* absolute; where to meet another qfs; NULL for the usual place */
    bool takes_over;          /* the mount point has a live qfs mount */
    bool never_pins;
    bool replaces;
    struct qfs_model_options model;
    struct qfs_engine_options engine;
    void (*detach)(void *context);   /* called in every process once the mount works */
    void (*announce)(void *context); /* called after that, once */
    void (*mounted)(void *context);  /* called as soon as the mount point is taken */
    void (*handed_over)(void *context, pid_t heir);
    void (*unmount)(const char *mount_point); /* for a mount that libfuse has not made */
    void *context;
};
