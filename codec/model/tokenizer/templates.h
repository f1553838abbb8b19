/* A GGUF file's chat templates, as Jinja. */
#pragma once

#include "codec/model/model.h"
#include "codec/model/tokenizer/vocabulary.h"

/* Adds "chat_template" to a tokenizer's config. One that cannot be used is left out, with a note.
 */
bool qfs_templates_add(cJSON *config, struct qfs_model *model,
                       const struct qfs_vocabulary *vocabulary, GError **error);
