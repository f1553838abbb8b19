/*
 * The inodes that the kernel knows, and the handles that are open on them. All of it is copied to
 * the ledger, so that the next worker starts where this one stopped. Thread-safe.
 */
#pragma once

#include "fs/supervisor/ledger.h"
#include "fs/tree/tree.h"

enum {
    QFS_ROOT_NODE = 1,
};

/*
 * The kernel will not mix cached and passed-through opens of one node. So a view has two: one with
 * the number of its inode, and one with this bit as well. Both are one inode to the functions here.
 */
#define QFS_NODE_SECOND (UINT64_C(1) << 63)

static inline uint64_t qfs_node_inode(uint64_t node)
{
    return node & ~QFS_NODE_SECOND;
}

/* In a handle: it is open on the second node. */
#define QFS_HANDLE_SECOND (UINT64_C(1) << 62)
/* In a handle: its reads are a reader's own, and so are worth running ahead of. */
#define QFS_HANDLE_WATCHED UINT64_C(1)
/* In a handle: the kernel is never told of it, so it ends with this worker. */
#define QFS_HANDLE_OWN (UINT64_C(1) << 63)

struct qfs_nodes;

/* Takes up the nodes in the ledger, and a reference to the root, which is never forgotten. */
struct qfs_nodes *qfs_nodes_new(struct qfs_store *store, struct qfs_entry *root,
                                struct qfs_ledger *ledger);
void qfs_nodes_free(struct qfs_nodes *nodes);

/* Counts one look-up of an entry that is about to be sent to the kernel. */
void qfs_nodes_remember(struct qfs_nodes *nodes, struct qfs_entry *entry);
void qfs_nodes_forget(struct qfs_nodes *nodes, uint64_t number, uint64_t lookups);

/* Returns whether a folder has had another owner or mode than it has `now`, in this worker. */
bool qfs_nodes_note_access(struct qfs_nodes *nodes, uint64_t number, const struct stat *now);

/* A new reference to an inode's entry. Fails with ESTALE if it is neither open nor in the store. */
struct qfs_entry *qfs_nodes_get(struct qfs_nodes *nodes, uint64_t number, GError **error);

/*
 * Opens the inode of `known` under a handle, which is the number of the request that asks for it,
 * with flags. Returns the entry through which it is open, which may be an equal one. Fails with
 * ESTALE if its files or their permissions have changed.
 */
struct qfs_entry *qfs_nodes_open(struct qfs_nodes *nodes, struct qfs_entry *known, uint64_t handle,
                                 GError **error);

/* Is told, while the entry is still open, that its last watched handle is being closed. */
struct qfs_nodes_watcher {
    void (*leave)(void *context, const struct qfs_entry *entry);
    void *context;
};

/* Does nothing if there is no such handle. `watcher` may be NULL. */
void qfs_nodes_close(struct qfs_nodes *nodes, uint64_t number, uint64_t handle,
                     const struct qfs_nodes_watcher *watcher);
bool qfs_nodes_has_handle(struct qfs_nodes *nodes, uint64_t number, uint64_t handle);

/* The handles that the kernel has, or has asked for, on one of an inode's two nodes. */
unsigned qfs_nodes_count_handles(struct qfs_nodes *nodes, uint64_t node);

/* The entries of the views on which it has any. */
GPtrArray *qfs_nodes_open_views(struct qfs_nodes *nodes);

/* Lets go of the entries that have not been used since the call before, but for a record of each.
 */
void qfs_nodes_sweep(struct qfs_nodes *nodes);

/* The uint64_t numbers of all the nodes, or of none if there are fewer than `at_least`. */
GArray *qfs_nodes_numbers(struct qfs_nodes *nodes, size_t at_least);

/* Drops a node that is neither open nor in the store any more. Returns false if it stays. */
bool qfs_nodes_prune(struct qfs_nodes *nodes, uint64_t number);
