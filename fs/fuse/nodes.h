/*
 * The inodes that the kernel knows, by number. It is all the state that an open file has: a file
 * handle carries nothing. Thread-safe.
 */
#pragma once

#include "fs/store/entry.h"

struct qfs_nodes;

/* Takes a reference to the root, which is never forgotten. */
struct qfs_nodes *qfs_nodes_new(struct qfs_entry *root);
void qfs_nodes_free(struct qfs_nodes *nodes);

/* Counts one look-up of an entry that is about to be sent to the kernel. */
void qfs_nodes_remember(struct qfs_nodes *nodes, struct qfs_entry *entry);

void qfs_nodes_forget(struct qfs_nodes *nodes, uint64_t number, uint64_t lookups);

/* A new reference to the entry of an inode, or NULL if it has been forgotten. */
struct qfs_entry *qfs_nodes_get(struct qfs_nodes *nodes, uint64_t number);
