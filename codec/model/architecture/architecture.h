/* Undoes llama.cpp's converter, for the architectures in family/. */
#pragma once

#include "codec/model/architecture/rows.h"
#include "codec/model/model.h"

/* Every GGUF model is of this kind, so it comes after the other mappings that take GGUF. */
qfs_mapping_fn qfs_mapping_architecture;

/* Maps a projector's tensors and keys by the rows of its tower. */
bool qfs_architecture_map_tower(struct qfs_model *projector, const struct qfs_architecture *tower,
                                GError **error);
