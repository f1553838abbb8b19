/* Which of the files beside a model belong in its folder, and under what name its weights do. */
#pragma once

#include "codec/base/json.h"
#include "codec/base/source.h"

#define QFS_ADAPTER_STEM "adapter_model"
#define QFS_ADAPTER_CONFIG_NAME "adapter_config.json"
#define QFS_DIFFUSERS_STEM "diffusion_pytorch_model"

enum qfs_belongings {
    QFS_WITH_SIDE_FILES = 1 << 0, /* all but other weights, the quantizer's and unfinished ones */
    QFS_WITH_CONFIG = 1 << 1,     /* config.json among them, which an adapter leaves to its base */
    QFS_WITH_SUBFOLDERS = 1 << 2, /* and all that is in them, but not other forms of the model */
    QFS_WITH_ADAPTER = 1 << 3,    /* PEFT's weights, which loaders apply to the model beside them */
};

/* `path` leads from the folder of the model's source, and `kinds` is a set of enum qfs_belongings.
 */
bool qfs_belonging_includes(unsigned kinds, const char *path, bool is_folder);

/* Whether a file of this name may be other than stored, or absent, once its model is decoded. */
bool qfs_belonging_may_change(const char *name);

/* Whether a side file with this path and size may be settings that announce a quantization. */
bool qfs_belonging_may_announce(const char *path, uint64_t size);

/* Such a file's text without that. If there is nothing to remove, `*text` is set to NULL. */
bool qfs_belonging_clean(struct qfs_sources *sources, const char *name, GString **text,
                         GError **error);

/* What loaders call a safetensors file with this name and config, which may be NULL. */
const char *qfs_belonging_weights_stem(const char *file, const cJSON *config);
