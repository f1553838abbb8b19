/* The ways from the names and layouts in a file to those that a PyTorch loader expects. */
#pragma once

#include "codec/model/model.h"

/* Tries each mapping in turn. Fails only if a source cannot be read, or is malformed. */
bool qfs_mapping_apply(struct qfs_model *model, struct qfs_model_options options, GError **error);
