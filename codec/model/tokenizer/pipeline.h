/* tokenizer.json: the steps from text to ids and back, as the tokenizers library reads them. */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

/* The dialect must be known. */
GString *qfs_pipeline_print(const struct qfs_vocabulary *vocabulary, GError **error);

/* The "added_tokens" of such a text, without parsing the rest; or NULL if they cannot be read. */
cJSON *qfs_pipeline_added_tokens(GBytes *printed);
