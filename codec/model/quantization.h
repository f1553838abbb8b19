/* Finds the settings of a safetensors model's quantization, wherever its quantizer puts them. */
#pragma once

#include "codec/base/source.h"
#include "codec/scheme/settings.h"

/* `quantization` has its file and config. It may come to point into `*side_file`, a new object. */
bool qfs_quantization_find(struct qfs_quantization *quantization, struct qfs_sources *sources,
                           cJSON **side_file, GError **error);
