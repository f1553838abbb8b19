/*
 * The files that AutoProcessor reads. A model's `processor` has the settings of each under the
 * file's stem, and those that are added to the tokenizer's under QFS_PROCESSOR_TOKENIZER.
 */
#pragma once

#include "codec/model/document.h"
#include "codec/model/model.h"

#define QFS_PROCESSOR_TOKENIZER "tokenizer_config"

/* Moves those settings out of the config that a tower's rows have made. */
cJSON *qfs_processor_take(cJSON *config, const char *class_name);

/* Call it once `documents` has the tokenizer's. Does nothing for a model with no processor. */
bool qfs_processor_add_documents(struct qfs_model *model, struct qfs_sources *sources,
                                 GArray *documents, GError **error);
