/* Makes the entries of a tree, each sealed and with the access that its files allow. */
#pragma once

#include "fs/store/tree.h"

/* An array that holds a reference to each of its entries. */
GPtrArray *qfs_entries_new(void);

/* Links show as what they lead to. Loops, dangling links, FIFOs and devices do not show at all. */
struct qfs_entry *qfs_entries_stored(struct qfs_tree *tree, const char *folder, const char *name,
                                     GError **error);

/* The same for a listing: what is not shown gives NULL, and only a passing fault is an error. */
bool qfs_entries_list_stored(struct qfs_tree *tree, const char *folder, const char *name,
                             struct qfs_entry **entry, GError **error);

/* A view, document, error or folder that comes from a model. `member` counts in its summary. */
struct qfs_entry *qfs_entries_made(struct qfs_tree *tree, enum qfs_entry_kind kind,
                                   const char *folder, const char *name, struct qfs_asset *asset,
                                   unsigned member);

/* Whether those who may read an open file's entry may still read all that is behind it. */
bool qfs_entries_access_holds(const struct qfs_tree *tree, const struct qfs_entry *file);
