/* A manifest in Ollama's store: the blobs that make up one tag of a model. */
#pragma once

#include "codec/base/json.h"
#include "codec/base/source.h"

#define QFS_OLLAMA_BLOBS "blobs"
#define QFS_OLLAMA_MANIFESTS "manifests"

enum {
    QFS_OLLAMA_DEPTH = 3, /* of HOST/NAMESPACE/NAME, in which each file is a tag's manifest */
};

/* Whether a folder of a store is such a one, under a manifests/ that has blobs/ beside it. */
bool qfs_manifest_folder_is(const struct qfs_root *root, const char *folder);

/* A blob besides the weights. */
struct qfs_layer {
    char *blob; /* its name in blobs/ */
    char *name; /* in the model's folder */
    bool is_projector;
};

struct qfs_manifest {
    char *weights;     /* a name in blobs/ */
    GArray *layers;    /* of struct qfs_layer */
    cJSON *parameters; /* NULL if it has none */
};

/*
 * `sources` is a set for the top of the store, from which `path` leads. Fails unless each blob that
 * matters is there in full, and the weights are the whole model.
 */
struct qfs_manifest *qfs_manifest_read(struct qfs_sources *sources, const char *path,
                                       GError **error);
void qfs_manifest_free(struct qfs_manifest *manifest);

typedef struct qfs_manifest qfs_manifest;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_manifest, qfs_manifest_free)
