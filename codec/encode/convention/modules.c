#include "codec/encode/convention/modules.h"

#include "codec/base/text.h"
#include "codec/model/layout/pattern.h"

#include <string.h>

#define EXPERTS ".experts."

/*
 * These go into the config as they are, so Python must read them alike. They hold whatever prefix
 * a loader gives a module. The head is first.
 */
static const char *const spared[] = {
    "(.*\\.)?(lm_head|output|output_layer|head|proj_out)$",
    "(.*\\.)?(lm_head|cls|classifier|score|pooler|qa_outputs|mtp)(\\.|$)",
    ".*(emb|norm|attention_bias)",
    "(.*\\.)?(wte|wpe|shared)$",
    "(.*\\.)?(gate|router|shared_expert_gate)(\\.|$)",
    ".*(vision|visual|audio|projector|connector)",
    /* Small layers that steer a state or a choice, and whose weights models read directly. */
    ".*\\.(dt_proj|in_proj_a|in_proj_b|in_proj_ba|indexer|compressor)(\\.|$)",
};

/* In these models such layers are Conv1D, which is stored transposed and is never replaced. */
static const char conv1d_models[] = "gpt2 gpt-sw3 openai-gpt imagegpt decision_transformer clvp";
static const char conv1d_layers[] = "c_attn q_attn c_proj c_fc";

/* Siblings that vLLM may load as one matrix. */
static const char *const joints[] = {
    "q_proj k_proj v_proj b_proj f_a_proj g_proj q_a_proj kv_a_proj_with_mqa kv_proj",
    "wq wk wv wq_a wkv wkv_a_with_mqa",
    "query key value",
    "gate_proj up_proj",
    "w1 w3",
    "c_fc_0 c_fc_1",
    "in_proj_qkv in_proj_z",
};

struct qfs_modules {
    GHashTable *taken; /* a set of tensors */
    uint64_t values;
};

static GPtrArray *compile_spared(void)
{
    GPtrArray *patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);

    for (size_t i = 0; i < G_N_ELEMENTS(spared); i++)
        g_ptr_array_add(patterns, g_regex_new(spared[i], G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL));
    return patterns;
}

/* NULL if no pattern spares it. */
static const char *sparing_pattern(const GPtrArray *patterns, const char *module)
{
    for (guint i = 0; i < patterns->len; i++) {
        if (g_regex_match(patterns->pdata[i], module, 0, NULL))
            return spared[i];
    }
    return NULL;
}

/* NULL unless it is the matrix of a module. */
static char *module_of(const struct qfs_tensor *tensor)
{
    return tensor->shape.rank == 2
               ? qfs_text_strip_suffix(tensor->name, (const char *const[]){".weight", NULL})
               : NULL;
}

static const char *last_word(const char *module)
{
    const char *dot = strrchr(module, '.');

    return dot ? dot + 1 : module;
}

char *qfs_modules_joint_name(const char *tensor)
{
    g_autofree char *module = qfs_text_strip_suffix(tensor, (const char *const[]){".weight", NULL});
    const char *word = last_word(module);

    for (size_t i = 0; i < G_N_ELEMENTS(joints); i++) {
        if (qfs_words_include(joints[i], word))
            return g_strdup_printf("%.*s%s", (int)(word - module), module, joints[i]);
    }
    return g_strdup(tensor);
}

bool qfs_modules_is_expert(const struct qfs_tensor *tensor)
{
    return strstr(tensor->name, EXPERTS) != NULL;
}

/* The module that holds all the experts of its layer, or NULL if it is no expert's. */
static char *experts_of(const struct qfs_tensor *tensor)
{
    const char *found = strstr(tensor->name, EXPERTS);

    return found ? g_strndup(tensor->name, (size_t)(found - tensor->name) + strlen(EXPERTS) - 1)
                 : NULL;
}

/* The same for all the matrices that must be quantized alike. */
static char *team_of(const struct qfs_tensor *tensor)
{
    char *experts = experts_of(tensor);

    return experts ? experts : qfs_modules_joint_name(tensor->name);
}

struct qfs_modules *qfs_modules_new(const struct qfs_model *model,
                                    const struct qfs_output_request *request, uint32_t group)
{
    struct qfs_modules *modules = g_new0(struct qfs_modules, 1);
    g_autoptr(GPtrArray) patterns = compile_spared();
    g_autoptr(GPtrArray) fit = g_ptr_array_new();
    g_autoptr(GHashTable) unfit_teams =
        g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    bool has_conv1d = qfs_words_include(conv1d_models,
                                        qfs_json_string(qfs_json_get(model->config, "model_type")));

    for (guint i = 0; i < model->tensors->len; i++) {
        struct qfs_tensor *tensor = model->tensors->pdata[i];
        g_autofree char *module = module_of(tensor);

        if (!module)
            continue;
        if (qfs_output_may_quantize(tensor, request) && tensor->shape.dims[1] % group == 0 &&
            tensor->shape.dims[1] <= QFS_JOB_VALUES_MAX && !sparing_pattern(patterns, module) &&
            !(has_conv1d && qfs_words_include(conv1d_layers, last_word(module))))
            g_ptr_array_add(fit, tensor);
        else
            g_hash_table_add(unfit_teams, team_of(tensor));
    }
    modules->taken = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < fit->len; i++) {
        struct qfs_tensor *tensor = fit->pdata[i];
        g_autofree char *team = team_of(tensor);

        if (!g_hash_table_contains(unfit_teams, team)) {
            g_hash_table_add(modules->taken, tensor);
            modules->values += qfs_shape_values(&tensor->shape);
        }
    }
    return modules;
}

void qfs_modules_free(struct qfs_modules *modules)
{
    g_hash_table_unref(modules->taken);
    g_free(modules);
}

bool qfs_modules_takes(const struct qfs_modules *modules, const struct qfs_tensor *tensor)
{
    return g_hash_table_contains(modules->taken, tensor);
}

uint64_t qfs_modules_values(const struct qfs_modules *modules)
{
    return modules->values;
}

/* Loaders spell the way to the text model of a vision model differently from its checkpoint. */
static char *pattern_for(const char *module, const char *ending)
{
    static const char text_model[] = "language_model.";
    const char *found = strstr(module, text_model);
    const char *rest = found ? found + strlen(text_model) : module;
    g_autofree char *escaped = g_regex_escape_string(
        found && g_str_has_prefix(rest, "model.") ? rest + strlen("model.") : rest, -1);

    return g_strconcat("re:", found ? ".*language_model\\.(model\\.)?" : "", escaped, ending, NULL);
}

/* NULL if no loader would take it for quantized. */
static char *ignoring_entry(const GPtrArray *patterns, const struct qfs_tensor *tensor)
{
    g_autofree char *module = module_of(tensor);
    g_autofree char *experts = experts_of(tensor);
    const char *pattern = module ? sparing_pattern(patterns, module) : NULL;

    if (experts && (module || tensor->shape.rank > 2))
        return pattern_for(experts, "(\\.|$)");
    if (pattern)
        return g_strconcat("re:", pattern, NULL);
    if (module && strstr(module, "language_model."))
        return pattern_for(module, "$");
    return g_steal_pointer(&module);
}

cJSON *qfs_modules_ignored(const struct qfs_output_layout *layout)
{
    g_autoptr(GPtrArray) patterns = compile_spared();
    g_autoptr(GHashTable) listed = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    cJSON *ignored = cJSON_CreateArray();
    /* A head that is tied to the embedding has no tensor. */
    char *head = g_strconcat("re:", spared[0], NULL);

    g_hash_table_add(listed, head);
    cJSON_AddItemToArray(ignored, cJSON_CreateString(head));
    for (guint i = 0; i < layout->tensors->len; i++) {
        const struct qfs_output_tensor *tensor =
            &g_array_index(layout->tensors, struct qfs_output_tensor, i);
        char *entry = tensor->is_quantized ? NULL : ignoring_entry(patterns, tensor->from);

        if (entry && g_hash_table_add(listed, entry))
            cJSON_AddItemToArray(ignored, cJSON_CreateString(entry));
    }
    return ignored;
}
