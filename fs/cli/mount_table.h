/* Finds and removes qfs mounts. Finding does not touch them, since a dead one answers nothing. */
#pragma once

#include "codec/base/error.h"

/* The absolute path of a mount point, as the mount table would spell it. */
char *qfs_mount_point_resolve(const char *path, GError **error);

/* Whether the uppermost mount on a resolved path is one of qfs. */
bool qfs_mount_point_is_qfs(const char *resolved);

/* Resolves a path, and fails unless qfs is mounted on it. */
char *qfs_mount_point_find(const char *path, GError **error);

/* Whether every process of its daemon has gone. This asks the mount. */
bool qfs_mount_point_is_dead(const char *resolved);

/* Unmounts, or only detaches if `lazy`. `path` is the mount point as the user gave it. */
bool qfs_mount_point_clear(const char *path, const char *resolved, bool lazy, GError **error);

/*
 * Waits until no other qfs is between looking at a mount point in the same folder and mounting on
 * it. The result, which may be -1, holds the turn until it is given to the second of these.
 */
int qfs_mount_point_take_turn(const char *resolved);
void qfs_mount_point_end_turn(int *turn);
