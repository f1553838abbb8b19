/* Remembers what has been read of a store, for as long as it holds and is of use. Thread-safe. */
#pragma once

#include "fs/catalog/version.h"

struct qfs_catalog;

/* `root` stays the caller's. With `log_problems`, each broken model is logged as it is found. */
struct qfs_catalog *qfs_catalog_new(const struct qfs_root *root, struct qfs_model_options options,
                                    bool log_problems);
void qfs_catalog_free(struct qfs_catalog *catalog);

/* A folder's names, at most a moment old. */
struct qfs_snapshot *qfs_catalog_snapshot(struct qfs_catalog *catalog, const char *folder,
                                          GError **error);

/*
 * The examined version of the model that a file of that snapshot leads, or of a side file. Headers
 * are read only if it is new or has changed. It `is_stale` if it changed again meanwhile.
 */
struct qfs_version *qfs_catalog_version(struct qfs_catalog *catalog,
                                        const struct qfs_snapshot *snapshot, const char *file,
                                        enum qfs_check check);

/* The same, with the `projector` beside it as the only one to try, unless that is NULL. */
struct qfs_version *qfs_catalog_joined(struct qfs_catalog *catalog,
                                       const struct qfs_snapshot *snapshot, const char *file,
                                       const char *projector, enum qfs_check check);

/* As qfs_version_documents(). */
struct qfs_document_set *qfs_catalog_documents(struct qfs_catalog *catalog,
                                               struct qfs_version *version,
                                               const struct qfs_snapshot *snapshot, GError **error);

/* Takes up a model that an earlier worker had open, so that look-ups find it and not a copy. */
void qfs_catalog_adopt(struct qfs_catalog *catalog, struct qfs_version *version);

/* Keeps a version parsed for a while after its last user, since loaders open a file repeatedly. */
void qfs_catalog_keep_parsed(struct qfs_catalog *catalog, struct qfs_version *version);

/* Forgets what has not been used lately. Returns true if that has freed anything large. */
bool qfs_catalog_sweep(struct qfs_catalog *catalog);
