/* Going into the background while the caller still learns whether the start worked. */
#pragma once

#include "codec/base/error.h"

struct qfs_daemon {
    bool is_child;
    int ready_fd; /* the child's */
    int turn;     /* see qfs_mount_point_take_turn() */
    bool has_handed_over;
};

/*
 * Forks. The child returns at once, with its standard streams still open for errors. The parent
 * returns when the child is ready, or fails when it exits first.
 */
bool qfs_daemon_fork(struct qfs_daemon *daemon, GError **error);

/* In the background, closes the standard streams and logs to syslog from now on. */
void qfs_daemon_detach(void *daemon);

/* Releases the parent, and tells a service manager that is waiting. */
void qfs_daemon_announce(void *context);

/* Tells a service manager which process the service now is. */
void qfs_daemon_hand_over(void *context, pid_t heir);

/* Waits for one of the signals that a mount ends on. */
void qfs_daemon_linger(void);
