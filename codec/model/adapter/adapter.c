#include "codec/model/adapter/adapter.h"

#include "codec/container/gguf_field.h"
#include "codec/model/adapter/modules.h"
#include "codec/model/architecture/keys.h"
#include "codec/model/architecture/table.h"
#include "codec/model/files/side_file.h"
#include "codec/model/folder/belonging.h"

#include <math.h>
#include <string.h>

static const char kind_key[] = "adapter.type";
static const char invocation_key[] = "adapter.alora.invocation_tokens";

/* What only the original's config can tell. */
static const char *const unrecorded[] = {
    "base_model_name_or_path", "revision", "task_type", "use_rslora", "alpha_pattern", NULL};

static bool read_beside(struct qfs_model *model, struct qfs_sources *sources, const char *name,
                        cJSON **json, GError **error)
{
    g_autoptr(GError) failure = NULL;

    return qfs_side_file_json(sources, name, json, &failure) ||
           qfs_model_excuse(model, "a file beside it is not used", failure, error);
}

bool qfs_adapter_read(struct qfs_model *model, struct qfs_sources *sources, GError **error)
{
    if (model->container->type != &qfs_gguf || !qfs_gguf_has(model->container, kind_key))
        return true;
    model->adapter = g_new0(struct qfs_adapter, 1);
    return read_beside(model, sources, QFS_CONFIG_NAME, &model->adapter->base, error) &&
           read_beside(model, sources, QFS_ADAPTER_CONFIG_NAME, &model->adapter->given, error);
}

/* Rows of one name go from the particular to the usual, so the last that fits is taken, unless the
 * base's config names another. */
static bool find_modules(const struct qfs_model *model, const char *name,
                         struct qfs_modules *modules, GError **error)
{
    const char *type = qfs_json_string(qfs_json_get(model->adapter->base, "model_type"));
    g_autoptr(GError) failure = NULL;

    for (const struct qfs_architecture *const *family = qfs_families; *family; family++) {
        for (const struct qfs_architecture *row = *family; row->name; row++) {
            struct qfs_modules found;

            if (!g_str_equal(row->name, name) ||
                (modules->base && g_strcmp0(modules->base->model_type, type) == 0 &&
                 g_strcmp0(row->model_type, type) != 0))
                continue;
            g_clear_error(&failure);
            if (qfs_modules_find(&found, model, row, &failure)) {
                qfs_modules_clear(modules);
                *modules = found;
            }
        }
    }
    if (!modules->base && failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (!modules->base)
        return qfs_fail(error, "its architecture \"%.100s\" is unknown", name);
    return modules->base != NULL;
}

/* llama.cpp scales by alpha / rank, and by 1 if alpha is 0. */
static void add_targets(cJSON *config, const GArray *adapted, double alpha)
{
    uint64_t usual = g_array_index(adapted, struct qfs_module, 0).rank;
    cJSON *targets = cJSON_AddArrayToObject(config, "target_modules");
    cJSON *ranks = cJSON_AddObjectToObject(config, "rank_pattern");
    cJSON *alphas = cJSON_AddObjectToObject(config, "alpha_pattern");

    qfs_json_add_count(config, "r", usual);
    if (alpha == floor(alpha) && alpha <= INT32_MAX)
        qfs_json_add_count(config, "lora_alpha", alpha > 0 ? (uint64_t)alpha : usual);
    else
        qfs_json_add_real(config, "lora_alpha", (float)alpha);
    for (guint i = 0; i < adapted->len; i++) {
        const struct qfs_module *module = &g_array_index(adapted, struct qfs_module, i);

        cJSON_AddItemToArray(targets, cJSON_CreateString(module->name));
        if (module->rank != usual)
            qfs_json_add_count(ranks, module->name, module->rank);
        if (module->rank != usual && alpha == 0)
            qfs_json_add_count(alphas, module->name, module->rank);
    }
}

/* The last two parts of its address are its name on a hub. */
static bool add_base_name(cJSON *config, const struct qfs_container *container, GError **error)
{
    g_autofree char *address = NULL;

    if (!qfs_gguf_text_if_any(container, "general.base_model.0.repo_url", &address, error))
        return false;

    const char *last = address ? strrchr(address, '/') : NULL;
    const char *owner = last ? g_strrstr_len(address, last - address, "/") : NULL;

    qfs_json_add_text(config, "base_model_name_or_path", owner ? owner + 1 : NULL);
    return true;
}

static bool add_invocation(cJSON *config, const struct qfs_container *container, GError **error)
{
    g_autoptr(GArray) ids = qfs_gguf_numbers(container, invocation_key, error);

    return ids && cJSON_AddItemToObject(
                      config, "alora_invocation_tokens",
                      cJSON_CreateDoubleArray(&g_array_index(ids, double, 0), (int)ids->len));
}

/* One folder may hold many adapters, and a config that is meant for only one of them. */
static void add_unrecorded(struct qfs_model *model, cJSON *config, const GArray *adapted,
                           double alpha)
{
    const cJSON *given = model->adapter->given;
    bool has_rank = false;
    double number;

    if (!given)
        return;
    for (guint i = 0; i < adapted->len && qfs_json_number(qfs_json_get(given, "r"), &number); i++)
        has_rank |= (double)g_array_index(adapted, struct qfs_module, i).rank == number;
    if (!has_rank || !qfs_json_number(qfs_json_get(given, "lora_alpha"), &number) ||
        !qfs_keys_agree(number, alpha)) {
        qfs_model_note(model, "the " QFS_ADAPTER_CONFIG_NAME
                              " beside it is not used: its r or lora_alpha differs");
        return;
    }
    for (const char *const *key = unrecorded; *key; key++) {
        if (!qfs_json_get(given, *key))
            continue;
        cJSON_DeleteItemFromObjectCaseSensitive(config, *key);
        cJSON_AddItemToObject(config, *key, cJSON_Duplicate(qfs_json_get(given, *key), true));
    }
}

static cJSON *make_config(struct qfs_model *model, const struct qfs_modules *modules,
                          GError **error)
{
    const struct qfs_container *container = model->container;
    const char *class_name = modules->base->class_name;
    double alpha = qfs_gguf_number(container, "adapter.lora.alpha", 0);
    g_autoptr(cJSON) config = cJSON_CreateObject();

    if (!(alpha >= 0 && isfinite((float)alpha)))
        return qfs_null(qfs_fail(error, "its \"adapter.lora.alpha\" should be a positive number"));
    qfs_json_add_text(config, "peft_type", "LORA");
    qfs_json_add_text(config, "task_type",
                      g_str_has_suffix(class_name, "CausalLM") ? "CAUSAL_LM" : NULL);
    qfs_json_add_text(config, "bias", "none");
    cJSON_AddTrueToObject(config, "inference_mode");
    add_targets(config, modules->adapted, alpha);
    if (!add_base_name(config, container, error) ||
        (qfs_gguf_has(container, invocation_key) && !add_invocation(config, container, error)))
        return NULL;
    add_unrecorded(model, config, modules->adapted, alpha);
    return g_steal_pointer(&config);
}

bool qfs_mapping_adapter(struct qfs_model *model, GError **error)
{
    if (!model->adapter)
        return true;

    g_autofree char *kind = qfs_gguf_text(model->container, kind_key, error);
    g_autofree char *name =
        kind ? qfs_gguf_text(model->container, QFS_GGUF_ARCHITECTURE_KEY, error) : NULL;
    g_auto(qfs_modules) modules = {0};

    if (!name)
        return false;
    if (!g_str_equal(kind, "lora"))
        return qfs_fail(error, "its kind of adapter, \"%.100s\", is unknown", kind);
    if (!find_modules(model, name, &modules, error))
        return false;
    model->adapter->config = make_config(model, &modules, error);
    if (!model->adapter->config)
        return false;
    g_ptr_array_unref(model->tensors);
    model->tensors = g_steal_pointer(&modules.tensors);
    model->weights_stem = QFS_ADAPTER_STEM;
    return true;
}
