/* Filesystems that decide who may read by more than a file's owner and mode. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Whether the filesystem of `fd`, which is `device`, may refuse a user whom its modes admit: FUSE
 * that admits only whoever mounted it, or a server that goes by each user's own credentials.
 */
bool qfs_gate_is_guarded(int fd, dev_t device);
