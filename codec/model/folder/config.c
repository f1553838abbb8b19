#include "codec/model/folder/config.h"

#include "codec/model/architecture/agreement.h"
#include "codec/model/files/side_file.h"
#include "codec/model/folder/belonging.h"
#include "codec/model/quantization/quantization.h"

static const char *const dtype_keys[] = {"dtype", "torch_dtype", NULL};
static const char *const torch_types[QFS_OUTPUT_TYPES] = {
    [QFS_OUTPUT_BF16] = "bfloat16", [QFS_OUTPUT_F16] = "float16", [QFS_OUTPUT_F32] = "float32"};

/* What decides which tensors a model has and their shapes, under the known architectures' names. */
static const struct trait {
    const char *key;
    bool is_required;  /* a config that leaves it to a default says too little to be matched */
    const char *alias; /* as transformers may also spell it */
} traits[] = {
    {"vocab_size", true},
    {"hidden_size", true},
    {"num_hidden_layers", true},
    {"num_attention_heads"},
    {"num_key_value_heads"},
    {"head_dim"},
    {"intermediate_size"},
    {"num_local_experts"},
    {"num_experts", .alias = "num_local_experts"},
    {"moe_intermediate_size"},
    {"shared_expert_intermediate_size"},
    {"attention_bias"},
    {"qkv_bias"},
    {"mlp_bias"},
    {"n_embd", true},
    {"n_layer", true},
    {"n_head"},
    {"n_inner"},
    {"n_positions"},
};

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

/* Mistral's tensors are Llama's, and GGUF does not tell the two apart. */
static bool same_family(const char *ours, const char *theirs)
{
    return g_strcmp0(ours, theirs) == 0 ||
           (g_strcmp0(ours, "llama") == 0 && g_strcmp0(theirs, "mistral") == 0);
}

static bool same_value(const cJSON *ours, const cJSON *theirs)
{
    double a;
    double b;

    if (cJSON_IsBool(ours))
        return cJSON_IsBool(theirs) && cJSON_IsTrue(ours) == cJSON_IsTrue(theirs);
    return qfs_json_number(ours, &a) && qfs_json_number(theirs, &b) && a == b;
}

static bool check_trait(const struct trait *trait, const cJSON *rebuilt, const cJSON *theirs,
                        GError **error)
{
    const char *key =
        trait->alias && qfs_json_get(theirs, trait->alias) ? trait->alias : trait->key;
    const cJSON *ours = qfs_json_get(rebuilt, trait->key);
    const cJSON *other = qfs_json_get(theirs, key);

    if (!ours)
        return true;
    if (!other || cJSON_IsNull(other))
        return !trait->is_required || qfs_fail(error, "it gives no %s", key);
    return same_value(ours, other) || qfs_fail(error, "its %s differs", key);
}

static bool check_fit(const cJSON *rebuilt, const cJSON *theirs, GError **error)
{
    static const char tied[] = "tie_word_embeddings";

    if (!same_family(qfs_json_string(qfs_json_get(rebuilt, "model_type")),
                     qfs_json_string(qfs_json_get(theirs, "model_type"))))
        return qfs_fail(error, "its model_type differs");
    for (size_t i = 0; i < G_N_ELEMENTS(traits); i++) {
        if (!check_trait(&traits[i], rebuilt, theirs, error))
            return false;
    }

    /* The other way round does no harm: older converters stored a tied head a second time. */
    if (cJSON_IsTrue(qfs_json_get(rebuilt, tied)) && cJSON_IsFalse(qfs_json_get(theirs, tied)))
        return qfs_fail(error, "its %s differs", tied);
    return true;
}

/* One folder may hold many GGUF files, and a config that is meant for only one of them. */
static bool find_beside(struct qfs_model *model, struct qfs_sources *sources, cJSON **config,
                        GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(cJSON) theirs = NULL;

    if (qfs_side_file_json(sources, QFS_CONFIG_NAME, &theirs, &failure) &&
        (!theirs || !model->config ||
         (check_fit(model->config, theirs, &failure) &&
          qfs_agreement_settle(model, theirs, &failure))))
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
