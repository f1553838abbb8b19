/* A config.json from beside a GGUF file, held against the arithmetic that the file records. */
#pragma once

#include "codec/model/model.h"

/*
 * Fails, naming the setting, if `theirs` contradicts the file of a model that was mapped. Otherwise
 * it gains the settings that it left to transformers' defaults and the file does not.
 */
bool qfs_agreement_settle(const struct qfs_model *model, cJSON *theirs, GError **error);
