/* A model: the tensors that a file, or a whole set of shards, stands for. */
#pragma once

#include "codec/scheme/recipe.h"

struct qfs_model {
    GPtrArray *tensors;   /* of struct qfs_tensor, with distinct names */
    GHashTable *metadata; /* string to string, to carry into the view; may be NULL */
    char *format;         /* for people: the stored formats, the commonest first */
    uint64_t stored_size; /* of its weight files */
    bool needs_view;      /* false if it is plain bf16 safetensors already */
};

/*
 * Reads the headers of the model that `file` belongs to. Every file that the result depends on is
 * opened through `sources`, which must outlive it.
 */
struct qfs_model *qfs_model_open(struct qfs_sources *sources, const char *file, GError **error);

void qfs_model_free(struct qfs_model *model);

typedef struct qfs_model qfs_model;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_model, qfs_model_free)
