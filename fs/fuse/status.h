/* How `qfs status` asks a mount for its counters: an ioctl, which takes no name in the tree. */
#pragma once

#include <sys/ioctl.h>

/* A JSON object, ending with NUL. */
struct qfs_status_reply {
    char json[16000];
};

#define QFS_STATUS_IOCTL _IOR('q', 0x66, struct qfs_status_reply)

/* The filesystem type in the mount table. */
#define QFS_MOUNT_SUBTYPE "qfs"
#define QFS_MOUNT_TYPE "fuse." QFS_MOUNT_SUBTYPE
