/* Finds the settings of a safetensors model's quantization, wherever its quantizer puts them. */
#pragma once

#include "codec/container/container.h"
#include "codec/scheme/settings.h"

/* Fails if they rule a view out. `file` is the model's name, and `config` must outlive the result.
 */
struct qfs_quantization *qfs_quantization_read(const char *file, const cJSON *config,
                                               const struct qfs_container *container,
                                               struct qfs_sources *sources, GError **error);
void qfs_quantization_free(struct qfs_quantization *quantization);
