/* What a mount shows: the store as it is, plus entries beside each model. Thread-safe. */
#pragma once

#include "fs/store/entry.h"
#include "fs/store/items.h"

#define QFS_FOLDER_SUFFIX "-bf16"
#define QFS_VIEW_SUFFIX QFS_FOLDER_SUFFIX ".safetensors"
#define QFS_ERROR_SUFFIX QFS_FOLDER_SUFFIX ".error"

struct qfs_tree_options {
    struct qfs_model_options model;
    bool log_problems;
    bool shared;       /* whether other users may enter */
    char **link_roots; /* if so, where else links may lead; ends with NULL; may be NULL */
};

struct qfs_tree {
    struct qfs_root root;
    struct qfs_tree_options options;
    struct qfs_secret secret;
    struct qfs_catalog *catalog;
    _Atomic bool link_refused; /* so that only the first is logged */
};

struct qfs_tree *qfs_tree_open(const char *store, struct qfs_tree_options options, GError **error);
void qfs_tree_free(struct qfs_tree *tree);

struct qfs_entry *qfs_tree_root(struct qfs_tree *tree, GError **error);

/* A directory's entry with the attributes that it has now. Fails if it was moved or replaced. */
struct qfs_entry *qfs_tree_refresh(struct qfs_tree *tree, const struct qfs_entry *directory,
                                   GError **error);

struct qfs_entry *qfs_tree_lookup(struct qfs_tree *tree, const struct qfs_entry *directory,
                                  const char *name, GError **error);

/* Every struct qfs_entry in a directory. */
GPtrArray *qfs_tree_list(struct qfs_tree *tree, const struct qfs_entry *directory, GError **error);

/* The name of a model's view, or of its error file. */
char *qfs_tree_item_name(const struct qfs_item *item);

/* Whether a path in a mount is named as a view is. */
bool qfs_tree_names_view(const char *path);

/* Finds whether something real has this name in a folder, and so keeps it against a view. */
bool qfs_tree_check_name(const struct qfs_tree *tree, const char *folder, const char *name,
                         bool *is_taken, GError **error);

typedef struct qfs_tree qfs_tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_tree, qfs_tree_free)
