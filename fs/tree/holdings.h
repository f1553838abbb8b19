/*
 * What open files are read from, as kept in the ledger for the next worker: the descriptors of each
 * version, once however many inodes show it, and the bytes of each text. Needs the caller's lock.
 */
#pragma once

#include "fs/supervisor/ledger.h"
#include "fs/tree/entry.h"
#include "fs/tree/store.h"

struct qfs_holdings;

/* Takes up the versions in the ledger. Call qfs_holdings_settle() once every open file is restored.
 */
struct qfs_holdings *qfs_holdings_new(struct qfs_store *store, struct qfs_ledger *ledger);
void qfs_holdings_free(struct qfs_holdings *holdings);

/* Gives a restored entry, with so many handles, its version or text. False if there is none. */
bool qfs_holdings_restore(struct qfs_holdings *holdings, struct qfs_entry *entry, unsigned handles);

/* Drops what the last worker held for files that turned out not to be open. */
void qfs_holdings_settle(struct qfs_holdings *holdings);

/* Call it when an inode gets its first handle. Its version must be open. */
bool qfs_holdings_add(struct qfs_holdings *holdings, const struct qfs_entry *entry, GError **error);

/* Call it once an inode's last handle has been closed. */
void qfs_holdings_remove(struct qfs_holdings *holdings, const struct qfs_entry *entry);
