/* The ways from the names and layouts in a file to those that a PyTorch loader expects. */
#pragma once

#include "codec/model/model.h"

/*
 * If the model is of its kind, a mapping replaces `model->tensors`, and sets whichever of `config`
 * and `side_files` it knows. Otherwise it succeeds and does nothing. If the model is of its kind
 * and cannot be mapped for certain, it changes nothing and fails, with a cause that becomes a note.
 */
typedef bool qfs_mapping_fn(struct qfs_model *model, GError **error);

qfs_mapping_fn qfs_mapping_moshi;

/* Every GGUF model is of this kind, so it comes after the others that take GGUF. */
qfs_mapping_fn qfs_mapping_architecture;

/* Tries each mapping in turn. Fails only if a source cannot be read, or is malformed. */
bool qfs_mapping_apply(struct qfs_model *model, struct qfs_model_options options, GError **error);
