/* Which files of a folder are models of their own, and the names that their views get. */
#pragma once

#include "fs/store/catalog.h"

/* A model, sound or broken. */
struct qfs_item {
    struct qfs_asset *asset;
    char *label; /* the X of X-bf16.safetensors */
};

/*
 * The models (struct qfs_item) in a folder, sorted by label: all of them, or only the one with a
 * given `label`. Reads the headers of those that are new or have changed, and of no others.
 * Fails, rather than leave one out, if it cannot be looked for just now.
 */
GArray *qfs_items_find(struct qfs_catalog *catalog, const char *folder,
                       const struct qfs_listing *listing, const char *label, GError **error);
