/* The entries that stand for a model, in whichever directory shows it. */
#pragma once

#include "fs/tree/entry_factory.h"

/* The names that a mount adds beside a model. */
enum qfs_beside {
    QFS_BESIDE_VIEW = 1,   /* X-bf16.safetensors */
    QFS_BESIDE_FOLDER = 2, /* X-bf16/ */
};

/* The label in such a name, or in that of an error; NULL for any other name. */
char *qfs_model_files_label(const struct qfs_store *store, const char *name);

/* Adds the whole view of a sound model, if that name is wanted. */
void qfs_model_files_add_view(struct qfs_entry_list *list, const struct qfs_found_model *model,
                              const char *name);

/*
 * Adds those names, or for a broken model X-bf16.error. A look-up finds any of them, and a listing
 * has those that are `listed`, which is a set of enum qfs_beside.
 */
void qfs_model_files_add_beside(struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                                const struct qfs_found_model *model, unsigned listed);

/* A model with its documents, as they are now. */
struct qfs_loadable {
    const struct qfs_found_model *found;
    struct qfs_document_set *documents;
    const char *inner; /* the path from the model's folder to the list's directory, or "." */
    bool is_sharded;   /* it is shown as its shards and their index, if it has any */
};

/* Adds its weights and documents, under the names that its loaders expect. */
bool qfs_model_files_add(struct qfs_entry_list *list, const struct qfs_loadable *model,
                         GError **error);

/*
 * Adds a file of that snapshot, at `path` from a model's folder: as it is stored, or without the
 * quantization that it announces.
 */
bool qfs_model_files_add_cleaned(struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                                 const char *path, struct qfs_entry *stored, GError **error);
