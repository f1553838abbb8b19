#include "codec/model/folder.h"

#include "codec/model/carried.h"
#include "codec/model/config.h"
#include "codec/model/tokenizer/tokenizer.h"

#include <fnmatch.h>

static const uint64_t shard_size_max = 5000000000;

/* Other weights, settings of the quantization, and what is not finished or not meant to be seen. */
static const char *const left_out[] = {
    "*.safetensors*",
    "*.sft",
    "*.gguf",
    "*.bin",
    "*.pt",
    "*.pth",
    "*.ckpt",
    "*.h5",
    "*.msgpack",
    "*.onnx*",
    "*.ot",
    "*.index.json",
    "quant*_config.json",
    "hf_quant_config.json",
    "recipe.yaml",
    "quant_log.csv",
    "*.incomplete",
    "*.aria2",
    "*.part",
    "*.crdownload",
    ".*",
};

bool qfs_folder_takes(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(left_out); i++) {
        if (fnmatch(left_out[i], name, FNM_CASEFOLD) == 0)
            return false;
    }
    return true;
}

char *qfs_folder_weights_name(const struct qfs_model *model, unsigned part, unsigned parts)
{
    const char *stem = model->for_diffusers ? "diffusion_pytorch_model" : "model";

    return parts ? g_strdup_printf("%s-%05u-of-%05u.safetensors", stem, part, parts)
                 : g_strconcat(stem, ".safetensors", NULL);
}

static uint64_t total_size(const GPtrArray *tensors)
{
    uint64_t size = 0;

    for (guint i = 0; i < tensors->len; i++)
        size += qfs_tensor_size(tensors->pdata[i]);
    return size;
}

GPtrArray *qfs_folder_shards(const GPtrArray *tensors, uint64_t mappable)
{
    GPtrArray *shards = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    uint64_t filled = 0;

    if (total_size(tensors) <= mappable)
        return shards;
    for (guint i = 0; i < tensors->len; i++) {
        uint64_t size = qfs_tensor_size(tensors->pdata[i]);

        if (i == 0 || filled + size > MIN(shard_size_max, mappable / 2)) {
            g_ptr_array_add(shards, g_ptr_array_new());
            filled = 0;
        }
        g_ptr_array_add(shards->pdata[shards->len - 1], tensors->pdata[i]);
        filled += size;
    }
    return shards;
}

static void add_index(GArray *documents, const struct qfs_model *model, const GPtrArray *shards)
{
    g_autoptr(cJSON) index = cJSON_CreateObject();
    g_autofree char *whole = qfs_folder_weights_name(model, 0, 0);
    g_autofree char *name = g_strconcat(whole, QFS_INDEX_SUFFIX, NULL);

    qfs_json_add_count(cJSON_AddObjectToObject(index, "metadata"), "total_size",
                       total_size(model->tensors));

    cJSON *map = cJSON_AddObjectToObject(index, "weight_map");

    for (guint s = 0; s < shards->len; s++) {
        const GPtrArray *tensors = shards->pdata[s];
        g_autofree char *file = qfs_folder_weights_name(model, s + 1, shards->len);

        for (guint i = 0; i < tensors->len; i++)
            qfs_json_add_text(map, ((const struct qfs_tensor *)tensors->pdata[i])->name, file);
    }
    qfs_documents_add_json(documents, name, index);
}

GArray *qfs_folder_documents(struct qfs_model *model, struct qfs_sources *sources,
                             const GPtrArray *shards, GError **error)
{
    g_autoptr(GArray) documents = qfs_documents_new();
    g_autoptr(cJSON) config = NULL;

    if (!qfs_config_for_folder(model, sources, &config, error))
        return NULL;
    if (config)
        qfs_documents_add_json(documents, QFS_CONFIG_NAME, config);
    if (shards->len > 0)
        add_index(documents, model, shards);
    return qfs_carried_add_documents(model, documents, error) &&
                   qfs_tokenizer_add_documents(model, sources, documents, error) &&
                   qfs_sources_check_lookups(sources, error)
               ? g_steal_pointer(&documents)
               : NULL;
}
