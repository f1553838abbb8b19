/* The files that tell sentence-transformers and vLLM how an embedding model pools. */
#pragma once

#include "codec/model/model.h"

/* Adds none for a model that does not pool. */
bool qfs_sentence_modules_add_documents(const struct qfs_pooling *pooling, GArray *documents,
                                        GError **error);
