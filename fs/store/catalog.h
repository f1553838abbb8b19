/* The models in a store, and the names that their views get. Thread-safe. */
#pragma once

#include "fs/store/asset.h"
#include "fs/store/listing.h"

struct qfs_catalog;

/* A model, sound or broken. */
struct qfs_item {
    struct qfs_asset *asset;
    char *label; /* the X of X-bf16.safetensors */
};

/* `root` stays the caller's. With `log_problems`, each broken model is logged as it is found. */
struct qfs_catalog *qfs_catalog_new(const struct qfs_root *root, struct qfs_model_options options,
                                    bool log_problems);
void qfs_catalog_free(struct qfs_catalog *catalog);

/* A folder's listing, at most a moment old. */
struct qfs_listing *qfs_catalog_listing(struct qfs_catalog *catalog, const char *folder,
                                        GError **error);

/*
 * The models (struct qfs_item) in a folder, sorted by label: all of them, or only the one with a
 * given `label`. Reads the headers of those that are new or have changed, and of no others.
 */
GArray *qfs_catalog_items(struct qfs_catalog *catalog, const char *folder,
                          const struct qfs_listing *listing, const char *label);

/* The documents of the folder of a model, examined. */
struct qfs_asset *qfs_catalog_documents(struct qfs_catalog *catalog, const struct qfs_asset *model);

/* Keeps an asset's content for a while after its last user, since loaders open a file repeatedly.
 */
void qfs_catalog_keep_warm(struct qfs_catalog *catalog, struct qfs_asset *asset);

/* Forgets what has not been used lately. Call it every few seconds. */
void qfs_catalog_sweep(struct qfs_catalog *catalog);
