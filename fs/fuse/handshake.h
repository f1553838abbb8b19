/*
 * Answers the kernel's INIT. qfs writes that reply itself, so that what a mount can do depends on
 * the kernel alone: libfuse asks for passthrough only from 3.17 on.
 */
#pragma once

#include <fuse_lowlevel.h>
#include <stdbool.h>

enum {
    /* The most that the kernel sends in one request by default; the mount asks for no more. */
    QFS_READ_MAX = 1 << 20,
};

struct qfs_handshake {
    bool wants_passthrough;
    /* Makes the kernel check owners and modes, whatever options it was mounted with. */
    bool wants_access_checks;
};

/* Call one of these once. The first, after mounting, returns false if the mount has failed. */
bool qfs_handshake(struct fuse_session *session, struct qfs_handshake wishes);

/* For a connection whose INIT an earlier qfs has answered. */
bool qfs_handshake_resume(struct fuse_session *session);
