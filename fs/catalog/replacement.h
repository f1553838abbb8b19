/* Which models of a folder give way to their views, and which one loaders should then find there.
 */
#pragma once

#include "fs/catalog/folder_scan.h"

/* A model that is not quantized stays as it is, whatever its float type. A broken one may be. */
bool qfs_replacement_applies(const struct qfs_version *version);

/* Its file's name, with .safetensors for .gguf, and without the number of a part. */
char *qfs_replacement_name(const struct qfs_found_model *model);

/* Whether that is also the name under which loaders look for a sound model's weights. */
bool qfs_replacement_is_at_home(const struct qfs_found_model *model);

/*
 * The quantization that loaders of the folder should get, or NULL: if they have a plain model there
 * already, or if the folder is a collection of different ones. `models` include the plain ones.
 */
const struct qfs_found_model *qfs_replacement_default(const struct qfs_snapshot *snapshot,
                                                      const GArray *models);
