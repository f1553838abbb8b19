/*
 * FUSE passthrough: the kernel serves an open file from another one. These speak to the kernel
 * directly, since libfuse has no calls for it before 3.17, and none that work outside a request.
 */
#pragma once

#include "codec/base/error.h"

#include <fuse_lowlevel.h>

/* Offers a file to the kernel, and returns its backing id, or 0. */
int qfs_passthrough_open(int connection, int fd, GError **error);

/* Files that are open or mapped through it keep working. */
void qfs_passthrough_close(int connection, int id);

/* As fuse_reply_open(), for an open that is to pass through to that file. */
int qfs_passthrough_reply(fuse_req_t request, uint64_t handle, int id);
