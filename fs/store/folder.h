/* The entries inside X-bf16/. */
#pragma once

#include "fs/store/tree.h"

/* `item` is a sound model in the store's `folder`, which has this `listing`. */
GPtrArray *qfs_folder_entries(struct qfs_tree *tree, const char *folder,
                              const struct qfs_listing *listing, const struct qfs_item *item,
                              GError **error);
