/* The two small files that go with a tokenizer.json. */
#pragma once

#include "codec/model/model.h"
#include "codec/model/tokenizer/vocabulary.h"

/* tokenizer_config.json. */
cJSON *qfs_settings_for_tokenizer(struct qfs_model *model, const struct qfs_vocabulary *vocabulary,
                                  GError **error);

/* generation_config.json. */
cJSON *qfs_settings_for_generation(const struct qfs_vocabulary *vocabulary, GError **error);
