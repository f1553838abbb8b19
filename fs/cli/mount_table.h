/* Finds qfs mounts without touching them, since a dead one answers nothing. */
#pragma once

#include "codec/base/error.h"

/* The absolute path of a mount point, as the mount table would spell it. */
char *qfs_mount_point_resolve(const char *path, GError **error);

/* Whether the uppermost mount on a resolved path is one of qfs. */
bool qfs_mount_point_is_qfs(const char *resolved);

/* Resolves a path, and fails unless qfs is mounted on it. */
char *qfs_mount_point_find(const char *path, GError **error);
