/* The threads that serve a session. libfuse's own loop cannot be given a size before 3.12. */
#pragma once

#include "fs/fuse/server.h"

struct qfs_loop;

/* Starts serving. When the session ends, the calling thread is sent SIGTERM. */
struct qfs_loop *qfs_loop_start(struct fuse_session *session, struct qfs_engine *engine,
                                GError **error);

/* Whether any has been served since the call before. After the first, the owner is sent this
 * signal. */
#define QFS_LOOP_WAKE_SIGNAL SIGUSR1
bool qfs_loop_had_requests(struct qfs_loop *loop);

/* Lets each thread finish the request that it has, and frees the loop. */
void qfs_loop_stop(struct qfs_loop *loop);
