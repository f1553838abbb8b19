/* A model that was named on the command line. */
#pragma once

#include "codec/model/model.h"
#include "fs/catalog/folder_scan.h"
#include "fs/read/keyed_view.h"

struct qfs_opened {
    struct qfs_sources *sources;
    struct qfs_model *model;
    struct qfs_keyed_view *keyed;
};

/*
 * `path` is the model's file, any of its parts, or a folder that has model.safetensors, its index
 * or only one model. A repository in the Hugging Face cache stands for its main snapshot.
 */
struct qfs_opened *qfs_opened_new(const char *path, struct qfs_model_options options,
                                  GError **error);

/* GGUF keeps its own names, as its metadata is kept. Any other model is as its view has it. */
struct qfs_opened *qfs_opened_for_quantizing(const char *path, GError **error);

/*
 * As qfs_folder_scan(), with this model as the only result, for the catalog of a store that is its
 * folder. Fails with ENOENT if that has no view of it.
 */
GArray *qfs_opened_scan(const struct qfs_opened *opened, struct qfs_catalog *catalog,
                        GError **error);

/* The folder that a path to one stands for. */
char *qfs_opened_folder(const char *path);

void qfs_opened_free(struct qfs_opened *opened);

typedef struct qfs_opened qfs_opened;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_opened, qfs_opened_free)
