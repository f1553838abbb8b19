#include "codec/model/folder/folder.h"

#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/model/files/coverage.h"
#include "codec/model/files/name.h"
#include "codec/model/files/side_file.h"
#include "codec/model/folder/belonging.h"
#include "codec/model/folder/carried.h"
#include "codec/model/folder/config.h"
#include "codec/model/folder/sentence_modules.h"
#include "codec/model/tokenizer/tokenizer.h"
#include "codec/model/vision/processor.h"

static const uint64_t shard_size_max = 5000000000;

char *qfs_folder_weights_name(const struct qfs_model *model, unsigned part, unsigned parts)
{
    const char *stem = model->weights_stem;

    return parts ? g_strdup_printf("%s-%05u-of-%05u.safetensors", stem, part, parts)
                 : g_strconcat(stem, ".safetensors", NULL);
}

static uint64_t total_size(const struct qfs_model *model)
{
    const GPtrArray *tensors = model->tensors;
    uint64_t size = 0;

    for (guint i = 0; i < tensors->len; i++)
        size += qfs_tensor_size(tensors->pdata[i], model->float_type);
    return size;
}

bool qfs_folder_needs_shards(const struct qfs_model *model, uint64_t mappable)
{
    return total_size(model) > mappable;
}

GPtrArray *qfs_folder_shards(const struct qfs_model *model, uint64_t mappable)
{
    const GPtrArray *tensors = model->tensors;
    GPtrArray *shards = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    unsigned files = model->container->file_count;
    uint64_t most = MIN(shard_size_max, mappable / 2);
    uint64_t filled = 0;

    if (!qfs_folder_needs_shards(model, mappable)) {
        if (files < 2)
            return shards;
        most = MIN(most, qfs_size_divide_up(total_size(model), files));
    }
    for (guint i = 0; i < tensors->len; i++) {
        uint64_t size = qfs_tensor_size(tensors->pdata[i], model->float_type);

        if (i == 0 || filled + size > most) {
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

    qfs_json_add_count(cJSON_AddObjectToObject(index, "metadata"), "total_size", total_size(model));

    cJSON *map = cJSON_AddObjectToObject(index, "weight_map");

    for (guint s = 0; s < shards->len; s++) {
        const GPtrArray *tensors = shards->pdata[s];
        g_autofree char *file = qfs_folder_weights_name(model, s + 1, shards->len);

        for (guint i = 0; i < tensors->len; i++)
            qfs_json_add_text(map, ((const struct qfs_tensor *)tensors->pdata[i])->name, file);
    }
    qfs_documents_add_json(documents, name, index);
}

static bool is_adapter(const struct qfs_model *model)
{
    return g_str_equal(model->weights_stem, QFS_ADAPTER_STEM);
}

/* A part of a model beside the config of the whole would load, with the rest at random. */
static bool check_whole(struct qfs_model *model, struct qfs_sources *sources, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (model->unloadable || model->container->type->holds_documents || !model->stands_alone ||
        !model->config || is_adapter(model) || qfs_coverage_check_file(model, sources, &failure))
        return true;
    model->unloadable = g_strdup(failure->message);
    return qfs_model_excuse(model, "its folder has no weights", failure, error);
}

static void add_reason(GArray *documents, const struct qfs_model *model)
{
    g_autofree char *reason = qfs_text_printable(model->unloadable);
    GString *text = g_string_new(NULL);

    g_string_printf(
        text,
        "This folder has no weights, since %s.\n"
        "A loader would take them for a model that they are not. The tensors are in the "
        ".safetensors file beside this folder.\n",
        reason);
    qfs_documents_add(documents, QFS_UNLOADABLE_NAME, text);
}

unsigned qfs_folder_belongings(const struct qfs_model *model, struct qfs_sources *sources)
{
    static const char *const naming_keys[] = {"model_type", "architectures", "_class_name"};

    if (!model->side_files || model->unloadable)
        return 0;
    if (is_adapter(model))
        return QFS_WITH_SIDE_FILES |
               QFS_WITH_SUBFOLDERS * qfs_sources_find(sources, "modules.json");

    /* Elsewhere, such as at the top of a store, subfolders have nothing to do with the model. */
    bool is_own_folder = qfs_sources_find(sources, "modules.json");

    for (size_t i = 0; i < G_N_ELEMENTS(naming_keys); i++)
        is_own_folder |= qfs_json_get(model->config, naming_keys[i]) != NULL;
    return QFS_WITH_SIDE_FILES | QFS_WITH_CONFIG | QFS_WITH_SUBFOLDERS * is_own_folder |
           QFS_WITH_ADAPTER * qfs_sources_find(sources, QFS_ADAPTER_CONFIG_NAME);
}

static bool add_config(GArray *documents, struct qfs_model *model, struct qfs_sources *sources,
                       GError **error)
{
    g_autoptr(cJSON) config = NULL;

    if (!is_adapter(model) && !qfs_config_for_folder(model, sources, &config, error))
        return false;
    if (model->adapter && model->adapter->config)
        qfs_documents_add_json(documents, QFS_ADAPTER_CONFIG_NAME, model->adapter->config);
    if (config)
        qfs_documents_add_json(documents, QFS_CONFIG_NAME, config);
    return true;
}

GArray *qfs_folder_documents(struct qfs_model *model, struct qfs_sources *sources,
                             const GPtrArray *shards, GError **error)
{
    g_autoptr(GArray) documents = qfs_documents_new();

    if (!check_whole(model, sources, error))
        return NULL;
    if (model->unloadable)
        add_reason(documents, model);
    else if (!add_config(documents, model, sources, error) ||
             !qfs_sentence_modules_add_documents(&model->pooling, documents, error) ||
             (model->is_carrying && !qfs_carried_add_documents(model->container, documents, error)))
        return NULL;
    if (shards && shards->len > 0 && !model->unloadable)
        add_index(documents, model, shards);
    return qfs_tokenizer_add_documents(model, sources, documents, error) &&
                   qfs_processor_add_documents(model, sources, documents, error) &&
                   qfs_sources_check_lookups(sources, error)
               ? g_steal_pointer(&documents)
               : NULL;
}
