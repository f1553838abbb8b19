#include "codec/model/folder/config.h"

#include "codec/model/architecture/agreement.h"
#include "codec/model/files/side_file.h"
#include "codec/model/folder/belonging.h"
#include "codec/model/quantization/quantization.h"

static const char *const dtype_keys[] = {"dtype", "torch_dtype", NULL};
static const char *const torch_types[QFS_OUTPUT_TYPES] = {
    [QFS_OUTPUT_BF16] = "bfloat16", [QFS_OUTPUT_F16] = "float16", [QFS_OUTPUT_F32] = "float32"};

static void remove_all(cJSON *object, const char *key)
{
    for (cJSON *item = object->child, *next; item; item = next) {
        next = item->next;
        if (g_str_equal(item->string, key))
            cJSON_Delete(cJSON_DetachItemViaPointer(object, item));
    }
}

static void set_text(cJSON *object, const char *key, const char *text)
{
    remove_all(object, key);
    qfs_json_add_text(object, key, text);
}

static void set_dtypes(cJSON *object, const char *dtype)
{
    for (cJSON *item = object->child; item; item = item->next) {
        if (g_strv_contains(dtype_keys, item->string) && cJSON_IsString(item))
            cJSON_SetValuestring(item, dtype);
        else if (cJSON_IsObject(item))
            set_dtypes(item, dtype);
    }
}

static void make_plain(cJSON *config, const struct qfs_model *model)
{
    const char *dtype = torch_types[model->float_type];
    /*
     * moshi hands every key to a constructor, and diffusers warns of those that it does not know.
     */
    bool takes_dtype =
        !qfs_json_get(config, "dep_q") && !g_str_equal(model->weights_stem, QFS_DIFFUSERS_STEM);

    qfs_quantization_strip(config);
    set_dtypes(config, dtype);
    for (const char *const *key = dtype_keys; takes_dtype && *key; key++)
        set_text(config, *key, dtype);
    if (qfs_json_get(config, "moshi_name"))
        set_text(config, "moshi_name", "model.safetensors");
}

/* One folder may hold many GGUF files, and a config that is meant for only one of them. */
static bool find_beside(struct qfs_model *model, struct qfs_sources *sources, cJSON **config,
                        GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(cJSON) theirs = NULL;

    if (qfs_side_file_json(sources, QFS_CONFIG_NAME, &theirs, &failure) &&
        (!theirs || !model->config || qfs_agreement_settle(model, &theirs, &failure)))
        *config = g_steal_pointer(&theirs);
    return !failure ||
           qfs_model_excuse(model, "the " QFS_CONFIG_NAME " beside it is not used", failure, error);
}

bool qfs_config_for_folder(struct qfs_model *model, struct qfs_sources *sources, cJSON **config,
                           GError **error)
{
    bool was_mapped =
        model->container->type->holds_documents && (model->config || model->side_files);

    *config = NULL;
    if (was_mapped && !find_beside(model, sources, config, error))
        return false;
    /* It names Python files, which would not be in the folder. */
    if (*config && !model->side_files)
        remove_all(*config, "auto_map");
    if (!*config)
        *config = cJSON_Duplicate(model->config, true);
    if (*config)
        make_plain(*config, model);
    return true;
}
