/* The life of one mount. */
#pragma once

#include "fs/fuse/options.h"

/* Whether a mount point stands for a /dev/fuse descriptor that another program has mounted. */
bool qfs_session_is_handed_over(const char *mount_point);

/* Mounts, serves until unmounted or signalled, and unmounts. Returns in each worker as well. */
bool qfs_session_run(const struct qfs_session_options *options, GError **error);
