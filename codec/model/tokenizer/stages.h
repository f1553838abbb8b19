/* The parts of tokenizer.json that are not long lists. The dialect must be known. */
#pragma once

#include "codec/base/json.h"
#include "codec/model/tokenizer/preparation.h"

/* An object with the steps before and after the model. */
cJSON *qfs_stages_around_model(const struct qfs_vocabulary *vocabulary,
                               const struct qfs_preparation *preparation);

/* The model, without its tokens and merges. Unigram and WordPiece must have an unknown token. */
cJSON *qfs_stages_model(const struct qfs_vocabulary *vocabulary);
