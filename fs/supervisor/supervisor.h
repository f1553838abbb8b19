/*
 * The small process that holds a mount's connection, and forks a worker to serve it: again and
 * again, if need be. While it lives, requests wait for a worker and do not fail. It has one thread.
 */
#pragma once

#include "fs/supervisor/ledger.h"

#include <signal.h>

/* The kernel sets this bit in the number of a request that it repeats after a worker has died. */
#define QFS_REQUEST_RESENT (UINT64_C(1) << 63)

enum qfs_phase {
    QFS_PHASE_READY, /* the worker is serving */
    QFS_PHASE_DONE,  /* it has stopped, and wants no successor */
    QFS_PHASE_STUCK, /* likewise, but the store may keep it from ending */
};

struct qfs_supervisor {
    int connection;               /* /dev/fuse, after INIT */
    const sigset_t *stop_signals; /* blocked by the caller */
    void (*ready)(void *context); /* called when the first worker is */
    void *context;

    const char *address; /* where it listens for an heir; see handover.h */
    GBytes *terms;       /* what it tells one besides the ledger */
    int listener;        /* or -1 while the address is taken */
    bool is_heir;        /* it has taken the mount over, and the ledger with it */
    bool has_handed_over;
    pid_t heir; /* as seen from here; 0 if that is in another container */

    struct qfs_ledger ledger;
    bool is_worker;
    unsigned restarts;
    GArray
        *workers; /* the pid_t of each that has not been reaped; libfuse may have other children */
};

/* The caller must end with qfs_supervisor_finish(). */
struct qfs_supervisor qfs_supervisor_make(const sigset_t *stop_signals,
                                          void (*ready)(void *context), void *context);

/*
 * Returns in each new worker, with `is_worker` set, and in the supervisor once there will be no
 * more. Fails with no error if a worker has said why.
 */
bool qfs_supervisor_run(struct qfs_supervisor *supervisor, GError **error);

/* For a worker. Returns false if the supervisor has gone. */
bool qfs_supervisor_tell(const struct qfs_supervisor *supervisor, enum qfs_phase phase);

/* Waits for every worker to end. One may be waiting for the connection, so close that first. */
void qfs_supervisor_finish(struct qfs_supervisor *supervisor);
