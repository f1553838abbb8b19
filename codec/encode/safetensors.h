/* Lays out a safetensors file in one of the conventions that codec/scheme/ reads. */
#pragma once

#include "codec/encode/output_layout.h"

/* The name of the `index`-th type that is written as safetensors, or NULL. */
const char *qfs_output_safetensors_type(size_t index);

bool qfs_output_layout_safetensors(struct qfs_output_layout *layout, const struct qfs_model *model,
                                   const GArray *documents,
                                   const struct qfs_output_request *request, GError **error);

/* Adds what a loader needs to know of the quantization to a config. Most types need nothing. */
void qfs_output_layout_describe(const struct qfs_output_layout *layout,
                                const struct qfs_output_request *request, cJSON *config);
