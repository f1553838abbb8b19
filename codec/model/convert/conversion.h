/* A Hugging Face model as llama.cpp wants it, found by running its architecture's rows backwards.
 */
#pragma once

#include "codec/model/convert/converted.h"

/*
 * `documents` are those of the model's folder, each with its text. Fails with QFS_EINVALID, and a
 * clause that says why, unless llama.cpp would compute what the model's config describes.
 */
struct qfs_conversion *qfs_conversion_new(const struct qfs_model *model, const GArray *documents,
                                          GError **error);
void qfs_conversion_free(struct qfs_conversion *conversion);

typedef struct qfs_conversion qfs_conversion;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_conversion, qfs_conversion_free)
