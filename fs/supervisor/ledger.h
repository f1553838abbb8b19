/*
 * What must outlive a worker. It sends records, and descriptors with them, to the supervisor, which
 * keeps them without knowing what they mean. Each new worker is forked with them all.
 *
 * A worker writes a record before it tells the kernel anything that depends on it. The kernel may
 * then repeat that request to the next worker, so writing a record twice must do no harm.
 */
#pragma once

#include "codec/base/error.h"

#include <stdint.h>

enum {
    /*
     * A qfs takes a mount over only from one with the same number. Raise it when a record changes,
     * or how inode numbers are made, or the values in a view whose header stays the same.
     */
    QFS_LEDGER_FORMAT = 1,
};

enum qfs_ledger_table {
    QFS_LEDGER_HANDOVER, /* see handover.h; its number and its first record never change */
    QFS_LEDGER_NODE,
    QFS_LEDGER_HANDLE,
    QFS_LEDGER_CONTENT,
    QFS_LEDGER_VERSION,
    QFS_LEDGER_SOURCE,
    QFS_LEDGER_PIN,
    QFS_LEDGER_PHASE,   /* the worker's own: number 0, and an enum qfs_phase as the item */
    QFS_LEDGER_REQUEST, /* one that is left to the next worker: number 0, and its own as the item */
};

struct qfs_ledger_key {
    uint64_t table, number, item; /* `number` is that of an inode or a version */
};

struct qfs_ledger_record {
    struct qfs_ledger_key key;
    GBytes *bytes;
    int fd;           /* or -1; a worker may take it */
    uint64_t request; /* of a grant; else 0 */
};

void qfs_ledger_record_free(void *pointer);

typedef struct qfs_ledger_record qfs_ledger_record;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_ledger_record, qfs_ledger_record_free)

struct qfs_ledger {
    int socket;          /* this process's end */
    GHashTable *records; /* a set of struct qfs_ledger_record, found by key */
};

struct qfs_ledger qfs_ledger_make(void);
void qfs_ledger_clear(struct qfs_ledger *ledger);

/* Closes the socket and drops every record. */
void qfs_ledger_reset(struct qfs_ledger *ledger);

struct qfs_ledger_record *qfs_ledger_find(const struct qfs_ledger *ledger,
                                          struct qfs_ledger_key key);

/* For a worker's threads. These fail only if the supervisor has gone. `fd` may be -1. */
bool qfs_ledger_put(const struct qfs_ledger *ledger, struct qfs_ledger_key key, const void *bytes,
                    size_t size, int fd);
bool qfs_ledger_erase(const struct qfs_ledger *ledger, struct qfs_ledger_key key);

/* Puts an empty record, which is dropped if the worker dies before it answers `request`. */
bool qfs_ledger_grant(const struct qfs_ledger *ledger, struct qfs_ledger_key key, uint64_t request);

/* For the supervisor: takes in all that is waiting. Returns false once the worker has gone. */
bool qfs_ledger_receive(struct qfs_ledger *ledger);

/* Puts each record of `ledger` into `other`, whose socket leads to another supervisor. */
bool qfs_ledger_copy(const struct qfs_ledger *ledger, const struct qfs_ledger *other);
