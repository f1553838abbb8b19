/* A model in memory, with its views; and the little that is kept of it while it is not. */
#pragma once

#include "codec/model/model.h"
#include "fs/read/keyed_view.h"

struct qfs_parsed_model {
    struct qfs_model *model;
    GPtrArray *shards; /* see qfs_folder_shards() */
    bool needs_shards;
    GPtrArray *views; /* of struct qfs_keyed_view: the whole model's, and then any shards' */
    uint64_t memory;  /* roughly the memory that it takes */
};

struct qfs_view_summary {
    char *name; /* in the model's folder */
    uint64_t size;
};

struct qfs_summary {
    GArray *views; /* of struct qfs_view_summary */
    char *format;
    char *notes; /* may be NULL */
    uint64_t stored_size;
    uint64_t values;
    unsigned tensor_count;
    bool needs_shards; /* a loader could not map the whole view */
    bool is_quantized, has_config;
    bool takes_projector;
    bool is_unloadable; /* its documents may yet find that it is */
    uint64_t digest;    /* of the views' headers */
};

/* For a model that needs no view, succeeds with `*parsed` set to NULL. */
bool qfs_parsed_model_load(struct qfs_sources *sources, const char *file,
                           struct qfs_model_options options, struct qfs_parsed_model **parsed,
                           GError **error);
void qfs_parsed_model_free(struct qfs_parsed_model *parsed);

/* The same in any process, for the same views. */
uint64_t qfs_parsed_model_digest(const struct qfs_parsed_model *parsed);

struct qfs_summary qfs_summary_of(const struct qfs_parsed_model *parsed);
void qfs_summary_clear(struct qfs_summary *summary);

static inline const struct qfs_view_summary *qfs_summary_view(const struct qfs_summary *summary,
                                                              unsigned index)
{
    return &g_array_index(summary->views, struct qfs_view_summary, index);
}

typedef struct qfs_parsed_model qfs_parsed_model;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_parsed_model, qfs_parsed_model_free)
