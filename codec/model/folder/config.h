/* The config.json of a model's folder. */
#pragma once

#include "codec/model/model.h"

/*
 * The model's own config, or the one beside a GGUF file if it fits, or else the rebuilt one: in any
 * case as that of a plain model. `*config` is NULL if there is none.
 */
bool qfs_config_for_folder(struct qfs_model *model, struct qfs_sources *sources, cJSON **config,
                           GError **error);
