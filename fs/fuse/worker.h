/* The process that serves a mount's requests. It holds nothing that the mount cannot do without. */
#pragma once

#include "fs/fuse/options.h"
#include "fs/fuse/server.h"
#include "fs/supervisor/supervisor.h"

/* Fills in the rest of `server`, and serves until the mount ends or a stop signal comes. */
bool qfs_worker_run(struct fuse_session *session, struct qfs_server *server,
                    struct qfs_supervisor *supervisor, const struct qfs_session_options *options,
                    GError **error);
