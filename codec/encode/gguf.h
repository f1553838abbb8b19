/* Lays out a GGUF file. */
#pragma once

#include "codec/encode/output_layout.h"

bool qfs_output_layout_gguf(struct qfs_output_layout *layout, const struct qfs_model *model,
                            const GArray *documents, const struct qfs_output_request *request,
                            GError **error);
