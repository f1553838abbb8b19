/* An entry as plain bytes, from which another process of the mount can make it again. */
#pragma once

#include "fs/store/tree.h"

GBytes *qfs_portrait_of(const struct qfs_entry *entry);

/* Looks the entry up again. Fails with ESTALE if the store no longer has it as it was. */
struct qfs_entry *qfs_portrait_find(struct qfs_tree *tree, GBytes *portrait, GError **error);

/* An empty set for the files behind the entry. */
struct qfs_sources *qfs_portrait_sources(const struct qfs_tree *tree, GBytes *portrait);

/*
 * Makes the entry of a file that has `users` from the `sources` that were held open for it,
 * whatever has become of their names, and takes those over. If they are of no use, its asset is
 * broken.
 */
struct qfs_entry *qfs_portrait_revive(const struct qfs_tree *tree, GBytes *portrait,
                                      struct qfs_sources *sources, unsigned users);
