/* FUSE passthrough, which libfuse has from 3.17: the kernel serves a file from another one. */
#pragma once

#include "codec/base/error.h"

#include <fuse_lowlevel.h>

/* Fails if this build's libfuse is too old. */
bool qfs_passthrough_check_library(GError **error);

/* Asks for passthrough in the reply to INIT. */
void qfs_passthrough_want(struct fuse_conn_info *connection);

/* Offers a file to the kernel, and returns its number there, or 0. */
int qfs_passthrough_open(struct fuse_session *session, int fd, GError **error);

/* Files that are open or mapped through it keep working. */
void qfs_passthrough_close(struct fuse_session *session, int id);

/* Makes the reply to an open pass through to that file. */
void qfs_passthrough_use(struct fuse_file_info *file, int id);
