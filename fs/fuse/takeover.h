/* What a mount's heir must have in common with it, and the heir's side of handover.h. */
#pragma once

#include "fs/fuse/options.h"
#include "fs/fuse/server.h"
#include "fs/supervisor/supervisor.h"

/* The address to listen on, and to find the old qfs at. The mount's device must be known. */
char *qfs_takeover_address(const struct qfs_server *server,
                           const struct qfs_session_options *options);

/* What to tell an heir. */
GBytes *qfs_takeover_terms(const struct qfs_server *server);

/*
 * Gives `session` the connection of the live mount, `supervisor` its ledger, and the store its
 * inode numbers. After a failure the old qfs carries on.
 */
bool qfs_takeover(struct fuse_session *session, struct qfs_server *server,
                  struct qfs_supervisor *supervisor, const struct qfs_session_options *options,
                  GError **error);
