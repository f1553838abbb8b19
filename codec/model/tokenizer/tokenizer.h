/* The tokenizer in a GGUF model's folder: the user's own if it fits, or else one rebuilt. */
#pragma once

#include "codec/model/document.h"
#include "codec/model/model.h"

#define QFS_PIPELINE_NAME "tokenizer.json"
#define QFS_SETTINGS_NAME "tokenizer_config.json"
#define QFS_GENERATION_NAME "generation_config.json"
#define QFS_BYTE_ORDER_MARK "\ufeff"

/*
 * Sets `model->dialect`, or notes why a language model has none. Does not read the vocabulary.
 * Both of these do nothing for other models, and fail only if a source cannot be read.
 */
bool qfs_tokenizer_identify(struct qfs_model *model, GError **error);

bool qfs_tokenizer_add_documents(struct qfs_model *model, struct qfs_sources *sources,
                                 GArray *documents, GError **error);
