/* Finds the settings of a safetensors model's quantization, wherever its quantizer puts them. */
#pragma once

#include "codec/container/container.h"
#include "codec/scheme/settings.h"

/* Fails if they rule a view out. `file` is the model's name, and `config` must outlive the result.
 */
struct qfs_quantization *qfs_quantization_read(const char *file, const cJSON *config,
                                               const struct qfs_container *container,
                                               struct qfs_sources *sources, GError **error);

/* Whether a file of this name is a quantizer's settings or log, which a view's folder must lack. */
bool qfs_quantization_owns_file(const char *name);

/* Whether this field of a safetensors header describes the packing, and not the model. */
bool qfs_quantization_owns_metadata(const struct qfs_container *container, const char *key);

/* Removes what announces a quantization, at any depth of a side file. Returns whether any did. */
bool qfs_quantization_strip(cJSON *json);
