/* The process behind a request. */
#pragma once

#include "fs/fuse/server.h"

/*
 * Whether an owner and mode surely give it a permission, which is S_IROTH or S_IXOTH. The further
 * groups of a process in another PID namespace cannot be known, and nor can capabilities.
 */
bool qfs_caller_may(fuse_req_t request, const struct stat *stat, mode_t permission);

/*
 * Whether it may learn of an entry, in a directory that it was admitted to. The kernel checks
 * nobody before it gives out a size or a time.
 */
bool qfs_caller_may_know(fuse_req_t request, const struct qfs_entry *entry);
