/* A LoRA adapter in GGUF, as the folder that PEFT would have saved. */
#pragma once

#include "codec/model/model.h"

/* Sets `model->adapter` if the model is one. */
bool qfs_adapter_read(struct qfs_model *model, struct qfs_sources *sources, GError **error);

qfs_mapping_fn qfs_mapping_adapter;
