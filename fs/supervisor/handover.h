/*
 * How a supervisor gives its mount to a new qfs, the heir. They talk in the records of a ledger:
 *
 *     heir                      supervisor
 *     REHEARSE            ->
 *                         <-    TERMS, its ledger, END      its worker goes on serving
 *     YIELD               ->                                if the heir can serve all that is open
 *                         <-    TERMS, its ledger, END      its worker has stopped; requests wait
 *     ACCEPT              ->                                if the heir still can
 *                         <-    COMMIT
 *
 * Only the second END has the connection. Until COMMIT the heir serves nothing, and if anything
 * fails the supervisor carries on.
 */
#pragma once

#include "fs/supervisor/ledger.h"

#include <sys/types.h>

enum qfs_handover_word {
    QFS_HANDOVER_TERMS,
    QFS_HANDOVER_END,
    QFS_HANDOVER_REHEARSE,
    QFS_HANDOVER_YIELD,
    QFS_HANDOVER_ACCEPT,
    QFS_HANDOVER_COMMIT,
};

/* An address is a path, or "@" and a name in the abstract namespace. Returns -1 on failure. */
int qfs_handover_listen(const char *address, GError **error);

/* These give `peer` a new socket, to a process of the same user, and no records. */
bool qfs_handover_accept(struct qfs_ledger *peer, int listener, pid_t *process);
bool qfs_handover_connect(struct qfs_ledger *peer, const char *address, GError **error);

bool qfs_handover_say(const struct qfs_ledger *peer, enum qfs_handover_word word);

/* Sends all that an heir needs. `connection` may be -1. */
bool qfs_handover_send(const struct qfs_ledger *peer, GBytes *terms,
                       const struct qfs_ledger *ledger, int connection);

/* Takes a word out of what has been received. Returns NULL, or a record for the caller to free. */
struct qfs_ledger_record *qfs_handover_take(struct qfs_ledger *peer, enum qfs_handover_word word);

/* The same, after waiting for it. With `seconds` of -1, only the peer's end stops the wait. */
struct qfs_ledger_record *qfs_handover_await(struct qfs_ledger *peer, enum qfs_handover_word word,
                                             int seconds);
