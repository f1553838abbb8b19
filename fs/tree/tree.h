/*
 * What a mount shows, by name. The store may change under any look at it, and these functions are
 * the only ones that then look again. Thread-safe.
 */
#pragma once

#include "fs/tree/entry_factory.h"

/* Has the last word on an entry that a look-up has found. Returns false to have it look again. */
struct qfs_tree_judge {
    bool (*accepts)(void *context, struct qfs_entry *entry, bool is_last_try);
    void *context;
};

/* The entry of one name in a directory. `judge` may be NULL. */
struct qfs_entry *qfs_tree_lookup(struct qfs_store *store, struct qfs_entry *directory,
                                  const char *name, const struct qfs_tree_judge *judge,
                                  GError **error);

/* Every struct qfs_entry in a directory. */
GPtrArray *qfs_tree_list(struct qfs_store *store, struct qfs_entry *directory, GError **error);

/* A directory's entry with the attributes that it has now. Fails if it was moved or replaced. */
struct qfs_entry *qfs_tree_refresh(struct qfs_store *store, const struct qfs_entry *directory,
                                   GError **error);

/* The entry at a path from the root. Fails with ESTALE unless it has this inode number. */
struct qfs_entry *qfs_tree_find(struct qfs_store *store, const char *path, uint64_t inode,
                                GError **error);
