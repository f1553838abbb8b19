/* Lets go of what a worker no longer needs. That may wait for the store, so it has a thread. */
#pragma once

#include "fs/fuse/server.h"

enum {
    QFS_SWEEPS_PER_SLOW_SWEEP = 15,
};

/* It starts with all but `server` zero. */
struct qfs_sweeper {
    struct qfs_server *server;
    unsigned sweeps;
    bool had_requests; /* since the last sweep that prunes began */
    bool has_thread;
    pthread_t thread;
    _Atomic bool is_stopping;

    /* The thread's own, while there is one. */
    bool prunes, trims;
    size_t nodes_kept;
};

/* Begins a sweep, and never waits for the store. Returns false if the last one has not ended. */
bool qfs_sweeper_sweep(struct qfs_sweeper *sweeper, bool had_requests);

/* Returns false if a sweep is stuck, and still uses the sweeper and the server. */
bool qfs_sweeper_stop(struct qfs_sweeper *sweeper);
