/* Gives a safetensors model the names and layouts of its unquantized checkpoint. */
#pragma once

#include "codec/model/model.h"

/*
 * Replaces `model->tensors` if its family's tables change any, and may edit `model->config`. If the
 * layout cannot be restored for certain, it changes nothing and fails.
 */
bool qfs_layout_restore(struct qfs_model *model, GError **error);
