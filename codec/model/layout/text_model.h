/*
 * mlx-lm keeps only the language model of a multimodal one, under the whole model's config. A
 * loader would make up the towers, so the config must be told that they are gone.
 */
#pragma once

#include "codec/model/layout/clues.h"

/* Whether transformers has a class for the language model by itself. */
bool qfs_text_model_exists(const struct qfs_clues *clues);

/* Makes the text_config the whole config. `has_head` is whether the model has an lm_head. */
void qfs_text_model_promote(cJSON *config, bool has_head);

/* Whether the model's class does without the towers that its config leaves out. */
bool qfs_towers_are_optional(const struct qfs_clues *clues);

void qfs_towers_drop_missing(cJSON *config, const struct qfs_clues *clues);
