/* Which files of a folder are models of their own, and the names that their views get. */
#pragma once

#include "fs/catalog/catalog.h"

/* A model, sound or broken. */
struct qfs_found_model {
    struct qfs_version *version;
    char *label; /* the X of X-bf16.safetensors */
};

/*
 * The models (struct qfs_found_model) in a folder, sorted by label: all of them, or only the one
 * with a given `label`. Reads the headers of those that are new or have changed, and of no others.
 * Fails, rather than leave one out, if it cannot be looked for just now. Sets `*is_outdated` if one
 * changed while it was being read.
 */
GArray *qfs_folder_scan(struct qfs_catalog *catalog, const struct qfs_snapshot *snapshot,
                        const char *label, enum qfs_check check, bool *is_outdated, GError **error);

/* The same, and also the models that need no view, whose labels may be those of others. */
GArray *qfs_folder_scan_with_plain(struct qfs_catalog *catalog, const struct qfs_snapshot *snapshot,
                                   const char *label, bool *is_outdated, GError **error);
