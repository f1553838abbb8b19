/* Opens and closes a file: its asset and its node together. */
#pragma once

#include "fs/fuse/server.h"

/*
 * Returns the entry through which the inode of `known` is now open, which may be a newer one. Fails
 * with ESTALE if the store no longer has it as it was.
 */
struct qfs_entry *qfs_handle_open(struct qfs_server *server, struct qfs_entry *known,
                                  uint64_t handle, GError **error);

/* Does nothing if there is no such handle. */
void qfs_handle_close(struct qfs_server *server, const struct qfs_entry *entry, uint64_t handle);
