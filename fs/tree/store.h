/* A store, and how it is to be shown. */
#pragma once

#include "cache/key.h"
#include "fs/catalog/catalog.h"
#include "fs/tree/health.h"

/* What follows a model's label in the names that a mount adds, such as "-bf16.error". */
struct qfs_suffixes {
    char folder[8], view[24], error[16];
};

struct qfs_store_options {
    struct qfs_model_options model;
    bool log_problems;
    bool shared;       /* whether other users may enter */
    char **link_roots; /* if so, where else links may lead; ends with NULL; may be NULL */
    bool replaces;     /* every directory is shown as its twin */
};

struct qfs_store {
    struct qfs_root root;
    struct qfs_store_options options;
    struct qfs_suffixes suffixes;
    struct qfs_secret secret; /* of inode numbers */
    struct qfs_catalog *catalog;
    struct qfs_health *health; /* NULL until it is followed */
    _Atomic bool link_refused; /* so that only the first is logged */
};

struct qfs_store *qfs_store_open(const char *path, struct qfs_store_options options,
                                 GError **error);
void qfs_store_free(struct qfs_store *store);

/* A store's path made absolute, with the links in it that may be re-pointed. NULL sets errno. */
char *qfs_store_name(const char *path);

/*
 * From now on the store is whatever that name, which stays the caller's, leads to. Call this once
 * the root has its `own_mount`. Its `fd` is closed, unless that mount covers the store.
 */
bool qfs_store_follow(struct qfs_store *store, const char *name, GError **error);

typedef struct qfs_store qfs_store;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_store, qfs_store_free)
