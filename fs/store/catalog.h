/* Remembers what has been read of a store, for as long as it holds and is of use. Thread-safe. */
#pragma once

#include "fs/store/asset.h"
#include "fs/store/listing.h"

struct qfs_catalog;

/* `root` stays the caller's. With `log_problems`, each broken model is logged as it is found. */
struct qfs_catalog *qfs_catalog_new(const struct qfs_root *root, struct qfs_model_options options,
                                    bool log_problems);
void qfs_catalog_free(struct qfs_catalog *catalog);

/* A folder's listing, at most a moment old. */
struct qfs_listing *qfs_catalog_listing(struct qfs_catalog *catalog, const char *folder,
                                        GError **error);

/* The model that a file leads, examined. Its header is read only if it is new or has changed. */
struct qfs_asset *qfs_catalog_model(struct qfs_catalog *catalog, const char *folder,
                                    const char *file);

/* The documents of the folder of a model, or the cleaned text of a side file, examined. */
struct qfs_asset *qfs_catalog_documents(struct qfs_catalog *catalog, const char *folder,
                                        const char *file);

/*
 * Keeps an asset's content for a while after its last user, since loaders open a file repeatedly.
 */
void qfs_catalog_keep_warm(struct qfs_catalog *catalog, struct qfs_asset *asset);

/* Forgets what has not been used lately. Call it every few seconds. */
void qfs_catalog_sweep(struct qfs_catalog *catalog);
