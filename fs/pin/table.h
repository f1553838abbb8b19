/*
 * The views that are held in huge pages: how much memory they may take, and when they are let go.
 * They are in the ledger, and so outlast a worker. Not thread-safe.
 */
#pragma once

#include "fs/pin/space.h"
#include "fs/tree/nodes.h"

/* This much of a pin is in the ledger, with its path and its file. */
struct qfs_pin_facts {
    uint64_t node; /* every open of this one of the view's two passes through */
    uint64_t size;
    int32_t backing_id;
    int32_t is_automatic; /* a loader brought it about, not --pin */
};

struct qfs_pin {
    struct qfs_pin_facts facts;
    char *path;
    int fd;
    bool is_wanted_again; /* it has been opened, and no newer version has been pinned */
    gint64 used_at;
};

struct qfs_pin_table {
    const struct qfs_pin_space *space;
    struct qfs_nodes *nodes;
    const struct qfs_ledger *ledger;
    GHashTable *pins;        /* inode number to struct qfs_pin */
    uint64_t automatic_size; /* of the automatic ones, and of those that are being filled */
};

/* Takes up the pins in the ledger. */
struct qfs_pin_table qfs_pin_table_make(const struct qfs_pin_space *space, struct qfs_nodes *nodes,
                                        struct qfs_ledger *ledger);
void qfs_pin_table_clear(struct qfs_pin_table *table);

struct qfs_pin *qfs_pin_table_find(const struct qfs_pin_table *table, uint64_t inode);

/*
 * Makes room for a pin of which only the size and kind are known, and promises that to the budget.
 * Fails with the figures if it does not fit. Otherwise it must be added or withdrawn.
 */
bool qfs_pin_table_admit(struct qfs_pin_table *table, struct qfs_pin_facts facts, GError **error);
void qfs_pin_table_withdraw(struct qfs_pin_table *table, struct qfs_pin_facts facts);

/* Takes over `fd`, and the backing id. */
struct qfs_pin *qfs_pin_table_add(struct qfs_pin_table *table, struct qfs_pin_facts facts,
                                  const char *path, int fd);

/*
 * Lets go of the idle pins that have had their time, or whose memory is needed. Returns the
 * microseconds until it should be called again, or 0 if no pin is left.
 */
gint64 qfs_pin_table_sweep(struct qfs_pin_table *table);
