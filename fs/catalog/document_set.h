/*
 * The files of a model's folder besides its weights, as they were at one moment. They are made
 * apart from the model, since a tokenizer is costly and only the folder needs it. Immutable and
 * reference-counted.
 */
#pragma once

#include "fs/catalog/parsed_model.h"

struct qfs_document_set {
    _Atomic unsigned references;
    struct qfs_sources *sources; /* what it was made from besides the model; all closed */
    GArray *documents;           /* of struct qfs_document */
    unsigned belongings;         /* a set of enum qfs_belongings */
    bool has_weights;            /* false if the folder must not look loadable */
    char *notes;                 /* the model's and its own; may be NULL */
    uint64_t size;               /* of all the texts */
    uint64_t digest;             /* likewise */
};

/* Each takes over `sources`, which is an empty set for the model's folder. */
struct qfs_document_set *qfs_document_set_of_model(const struct qfs_parsed_model *parsed,
                                                   struct qfs_sources *sources, GError **error);

/* Has one document, the side file without its quantization; or none if it announces none. */
struct qfs_document_set *qfs_document_set_of_side_file(const char *name,
                                                       struct qfs_sources *sources, GError **error);

/* Has one document, which was made from the files that `sources` has. Takes over `text` too. */
struct qfs_document_set *qfs_document_set_of_text(const char *name, GString *text,
                                                  struct qfs_sources *sources, GError **error);

struct qfs_document_set *qfs_document_set_ref(struct qfs_document_set *set);
void qfs_document_set_unref(struct qfs_document_set *set);

typedef struct qfs_document_set qfs_document_set;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_document_set, qfs_document_set_unref)
