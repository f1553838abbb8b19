/* The threads that serve a session, and one that watches for those that are stuck. */
#pragma once

#include "fs/fuse/server.h"
#include "fs/supervisor/ledger.h"

struct qfs_loop;

/*
 * Starts serving, first the requests that the last worker left in the ledger, and sets
 * `server->loop`. When the session ends, the caller is sent SIGTERM.
 */
struct qfs_loop *qfs_loop_start(struct fuse_session *session, struct qfs_server *server,
                                const struct qfs_ledger *ledger, GError **error);

/* Whether any has been served since the call before. After the first, the owner is sent this
 * signal. */
#define QFS_LOOP_WAKE_SIGNAL SIGUSR1
bool qfs_loop_had_requests(struct qfs_loop *loop);

/* The requests of stuck threads, and those that wait behind them. */
unsigned qfs_loop_stuck_requests(struct qfs_loop *loop);

/*
 * Lets the threads finish the requests that they have, and frees the loop. Returns false if some
 * are stuck: their requests go to the ledger, and the process must end without freeing what
 * handlers use. Either way, no request that the kernel has given out is lost.
 */
bool qfs_loop_stop(struct qfs_loop *loop);
