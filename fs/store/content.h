/*
 * The files that qfs makes of a model, in memory; and the little that is kept while they are not.
 */
#pragma once

#include "codec/model/model.h"
#include "fs/read/image.h"

/*
 * Documents are asked for apart, since a tokenizer is costly and only the folder needs it. The one
 * document of a side file is its text without quantization, if that differs.
 */
struct qfs_content_request {
    struct qfs_model_options options;
    bool documents;
};

/* Has one of the two, with an element for each member of its summary. */
struct qfs_content {
    GPtrArray *images; /* of struct qfs_image: the view, and then any shards */
    GArray *documents; /* of struct qfs_document */
};

/* A file of the model's folder. */
struct qfs_member {
    char *name;
    uint64_t size;
    bool is_stored; /* it is the store's own file of that name */
};

struct qfs_summary {
    GArray *members; /* of struct qfs_member; NULL if the model needs no view */
    char *format;
    char *notes; /* may be NULL */
    uint64_t stored_size, view_size;
    unsigned tensor_count;
    unsigned belongings; /* of documents: a set of enum qfs_belongings */
    bool is_unloadable;
    bool is_large; /* its content takes much memory */
};

/* Fills in `summary`, which starts as zeros. For a model that needs no view, `*content` is NULL. */
bool qfs_content_load(struct qfs_sources *sources, const char *file,
                      struct qfs_content_request request, struct qfs_content **content,
                      struct qfs_summary *summary, GError **error);
void qfs_content_free(struct qfs_content *content);

/* Whether both have the same members, of the same sizes. */
bool qfs_summary_agrees(const struct qfs_summary *a, const struct qfs_summary *b);
void qfs_summary_clear(struct qfs_summary *summary);
