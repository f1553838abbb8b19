/* A store, and how it is to be shown. */
#pragma once

#include "cache/key.h"
#include "fs/catalog/catalog.h"

#define QFS_FOLDER_SUFFIX "-bf16"
#define QFS_VIEW_SUFFIX QFS_FOLDER_SUFFIX ".safetensors"
#define QFS_ERROR_SUFFIX QFS_FOLDER_SUFFIX ".error"

struct qfs_store_options {
    struct qfs_model_options model;
    bool log_problems;
    bool shared;       /* whether other users may enter */
    char **link_roots; /* if so, where else links may lead; ends with NULL; may be NULL */
};

struct qfs_store {
    struct qfs_root root;
    struct qfs_store_options options;
    struct qfs_secret secret; /* of inode numbers */
    struct qfs_catalog *catalog;
    _Atomic bool link_refused; /* so that only the first is logged */
};

struct qfs_store *qfs_store_open(const char *path, struct qfs_store_options options,
                                 GError **error);
void qfs_store_free(struct qfs_store *store);

/* Whether a path in a mount is named as a view is. */
bool qfs_store_names_view(const char *path);

typedef struct qfs_store qfs_store;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_store, qfs_store_free)
