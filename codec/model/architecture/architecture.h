/* Undoes llama.cpp's converter, for the architectures in family/. */
#pragma once

#include "codec/model/architecture/rows.h"
#include "codec/model/model.h"

/* Every GGUF model is of this kind, so it comes after the other mappings that take GGUF. */
qfs_mapping_fn qfs_mapping_architecture;

/* Maps a projector's tensors and keys by the rows of its tower. */
bool qfs_architecture_map_tower(struct qfs_model *projector, const struct qfs_architecture *tower,
                                GError **error);

/* Writes further settings of a mapped model into a copy of its config. They read only its keys. */
bool qfs_architecture_add_settings(const struct qfs_model *model,
                                   const struct qfs_setting *const *settings, cJSON *config,
                                   GPtrArray *recorded, GError **error);
