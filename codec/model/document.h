/* The files that stand beside the weights in a model's folder. */
#pragma once

#include "codec/base/json.h"

struct qfs_document {
    char *name;
    GBytes *text; /* NULL for the store's own file of that name, as it is */
};

/* An array of struct qfs_document. */
GArray *qfs_documents_new(void);

/* Takes over `text`, which may be NULL. */
void qfs_documents_add(GArray *documents, const char *name, GString *text);

void qfs_documents_add_json(GArray *documents, const char *name, const cJSON *json);

void qfs_documents_remove(GArray *documents, const char *name);

bool qfs_documents_have(const GArray *documents, const char *name);

/* NULL unless there is such a document, with a text. */
GBytes *qfs_documents_text(const GArray *documents, const char *name);

/* NULL unless it has a text, which is a JSON object. */
cJSON *qfs_document_json(const struct qfs_document *document);
