#include "codec/model/config.h"

#include "codec/model/side_file.h"

/* With the last of these, a config names the file of its quantized weights. */
static const char *const traces[] = {"quantization_config",
                                     "compression_config",
                                     "quantization",
                                     "quantize",
                                     "_pre_quantization_dtype",
                                     "transformers_weights",
                                     NULL};
static const char *const dtype_keys[] = {"dtype", "torch_dtype", NULL};

/* What decides the shapes of tensors, under the names that the known architectures give it. */
static const char *const dimensions[] = {"vocab_size",
                                         "hidden_size",
                                         "num_hidden_layers",
                                         "num_attention_heads",
                                         "num_key_value_heads",
                                         "head_dim",
                                         "num_local_experts",
                                         "num_experts",
                                         "moe_intermediate_size",
                                         "intermediate_size",
                                         "n_embd",
                                         "n_layer",
                                         "n_head",
                                         "n_positions"};

static void set_text(cJSON *object, const char *key, const char *text)
{
    while (qfs_json_get(object, key))
        cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    qfs_json_add_text(object, key, text);
}

static void dequantize(cJSON *object)
{
    for (cJSON *item = object->child, *next; item; item = next) {
        next = item->next;
        if (g_strv_contains(traces, item->string))
            cJSON_Delete(cJSON_DetachItemViaPointer(object, item));
        else if (g_strv_contains(dtype_keys, item->string) && cJSON_IsString(item))
            cJSON_SetValuestring(item, "bfloat16");
        else if (cJSON_IsObject(item))
            dequantize(item);
    }
}

static void make_bf16(cJSON *config, const struct qfs_model *model)
{
    /* moshi hands every key to a constructor, and diffusers warns of those that it does not know.
     */
    bool takes_dtype = !qfs_json_get(config, "dep_q") && !model->for_diffusers;

    dequantize(config);
    for (const char *const *key = dtype_keys; takes_dtype && *key; key++)
        set_text(config, *key, "bfloat16");
    if (qfs_json_get(config, "moshi_name"))
        set_text(config, "moshi_name", "model.safetensors");
}

/* Mistral's tensors are Llama's, and GGUF does not tell the two apart. */
static bool same_family(const char *ours, const char *theirs)
{
    return g_strcmp0(ours, theirs) == 0 ||
           (g_strcmp0(ours, "llama") == 0 && g_strcmp0(theirs, "mistral") == 0);
}

static bool check_fit(const cJSON *rebuilt, const cJSON *theirs, GError **error)
{
    unsigned compared = 0;

    if (!same_family(qfs_json_string(qfs_json_get(rebuilt, "model_type")),
                     qfs_json_string(qfs_json_get(theirs, "model_type"))))
        return qfs_fail(error, "its model_type differs");
    for (size_t i = 0; i < G_N_ELEMENTS(dimensions); i++) {
        uint64_t ours;
        uint64_t other;

        if (!qfs_json_count(qfs_json_get(rebuilt, dimensions[i]), &ours) ||
            !qfs_json_count(qfs_json_get(theirs, dimensions[i]), &other))
            continue;
        if (ours != other)
            return qfs_fail(error, "its %s differs", dimensions[i]);
        compared++;
    }
    return compared > 0 || qfs_fail(error, "it gives no sizes");
}

/* One folder may hold many GGUF files, and a config that is meant for only one of them. */
static bool find_beside(struct qfs_model *model, struct qfs_sources *sources, cJSON **config,
                        GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(cJSON) theirs = NULL;

    if (qfs_side_file_json(sources, QFS_CONFIG_NAME, &theirs, &failure) &&
        (!theirs || !model->config || check_fit(model->config, theirs, &failure)))
        *config = g_steal_pointer(&theirs);
    else if (failure->code == QFS_EINVALID || failure->code == EACCES)
        qfs_model_note(model, "the " QFS_CONFIG_NAME " beside it is not used: %s",
                       failure->message);
    else
        return qfs_fail_as(error, failure->code, "%s", failure->message);
    return true;
}

bool qfs_config_for_folder(struct qfs_model *model, struct qfs_sources *sources, cJSON **config,
                           GError **error)
{
    bool was_mapped = model->container->kind == QFS_GGUF && (model->config || model->side_files);

    *config = NULL;
    if (was_mapped && !find_beside(model, sources, config, error))
        return false;
    if (!*config)
        *config = cJSON_Duplicate(model->config, true);
    if (*config)
        make_bf16(*config, model);
    return true;
}
