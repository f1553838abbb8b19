/* The entries inside X-bf16/. */
#pragma once

#include "fs/store/entries.h"

/*
 * `item` is a sound model in the store's `folder`. `inner` is the path of a subfolder of its own
 * folder, or ".". Unless `only` is NULL, entries of other names may be left out.
 */
GPtrArray *qfs_folder_entries(struct qfs_tree *tree, const char *folder,
                              const struct qfs_item *item, const char *inner, const char *only,
                              GError **error);
