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

/* A model in a subfolder, with what keeps it alive. */
struct qfs_model_below {
    const struct qfs_found_model *model;
    struct qfs_snapshot *snapshot;
    GArray *models;
};

/*
 * A repository of large GGUF files has a subfolder for each quantization, named after it. If the
 * snapshot is the top of one in the Hugging Face cache, this finds their default. `below` starts as
 * all zeros, and stays so if there is none.
 */
bool qfs_replacement_default_below(struct qfs_catalog *catalog, const struct qfs_snapshot *snapshot,
                                   struct qfs_model_below *below, bool *is_outdated,
                                   GError **error);

void qfs_model_below_clear(struct qfs_model_below *below);
typedef struct qfs_model_below qfs_model_below;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_model_below, qfs_model_below_clear)
