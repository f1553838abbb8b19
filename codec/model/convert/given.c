#include "codec/model/convert/given.h"

#include "codec/model/layout/pattern.h"

#include <math.h>
#include <string.h>

#define GLOBAL "rope_parameters.full_attention"
#define LOCAL "rope_parameters.sliding_attention"

/* A setting, and where else a config may have it, in the order of preference. */
static const char *const spellings[][2] = {
    {"rope_scaling", GLOBAL " rope_parameters"},
    {"rope_theta", "rope_scaling.rope_theta rotary_emb_base"},
    {"partial_rotary_factor", "rope_scaling.partial_rotary_factor rotary_pct"},
    {"rope_local_base_freq", LOCAL ".rope_theta"},
    {"global_rope_theta", GLOBAL ".rope_theta"},
    {"local_rope_theta", LOCAL ".rope_theta"},
    {"global_head_dim", "per_layer_config.*.head_dim"},
    {"num_global_key_value_heads", "per_layer_config.*.num_key_value_heads"},
    {"num_experts", "num_local_experts n_routed_experts"},
    {"num_local_experts", "num_experts"},
    {"n_routed_experts", "num_experts"},
    {"sliding_window_pattern", "_sliding_window_pattern"},
    {"hybrid_override_pattern", "layers_block_type"},
    {"hidden_size", "n_embd"},
    {"num_hidden_layers", "n_layer"},
    {"num_attention_heads", "n_head"},
    {"max_position_embeddings", "n_positions"},
    {"layer_norm_eps", "layer_norm_epsilon"},
};

/* The published Gemma 3 models leave these to their class. */
static const char gemma3_defaults[] =
    "{\"vocab_size\": 262208, \"num_attention_heads\": 8, \"num_key_value_heads\": 4, "
    "\"head_dim\": 256, \"max_position_embeddings\": 131072, \"rms_norm_eps\": 1e-6, "
    "\"rope_theta\": 1e6, \"query_pre_attn_scalar\": 256, \"sliding_window\": 4096}";

/* llama.cpp has one GELU. The rest are kinds of layers. */
static const char *const synonyms[] = {
    "gelu gelu_new gelu_fast gelu_python gelu_pytorch_tanh",
    "silu swish",
    "gated-gelu gated-gelu_new",
    "M mamba linear_attention",
    "* attention full_attention",
    "- mlp",
    "E moe",
};

const cJSON *qfs_given_find(const cJSON *given, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", 0);

    for (char **name = names; *name; name++)
        given = given && g_str_equal(*name, "*") ? given->child : qfs_json_get(given, *name);
    return given;
}

static bool is_missing(const cJSON *item)
{
    return !item || cJSON_IsNull(item);
}

static void add_if_missing(cJSON *given, const char *key, const cJSON *value)
{
    if (is_missing(value) || !is_missing(qfs_json_get(given, key)))
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(given, key);
    cJSON_AddItemToObject(given, key, cJSON_Duplicate(value, true));
}

static void add_defaults(cJSON *given, const char *text)
{
    g_autoptr(cJSON) defaults = qfs_json_parse(text, strlen(text), NULL);

    for (const cJSON *item = defaults->child; item; item = item->next)
        add_if_missing(given, item->string, item);
}

cJSON *qfs_given_config(const cJSON *config)
{
    static const char *const shared[] = {"bos_token_id", "eos_token_id", "pad_token_id",
                                         "id2label"};
    const cJSON *text = qfs_json_get(config, "text_config");
    cJSON *given = cJSON_Duplicate(cJSON_IsObject(text) ? text : config, true);
    const cJSON *kinds = qfs_json_get(given, "layers_block_type");

    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
        add_if_missing(given, shared[i], qfs_json_get(config, shared[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_auto(GStrv) others = g_strsplit(spellings[i][1], " ", 0);

        for (char **other = others; *other; other++)
            add_if_missing(given, spellings[i][0], qfs_given_find(given, *other));
    }
    qfs_json_add_count(given, "deepstack_layers",
                       (uint64_t)cJSON_GetArraySize(
                           qfs_given_find(config, "vision_config.deepstack_visual_indexes")));
    if (cJSON_IsArray(kinds) && !qfs_json_get(given, "num_hidden_layers"))
        qfs_json_add_count(given, "num_hidden_layers", (uint64_t)cJSON_GetArraySize(kinds));
    if (g_strcmp0(qfs_json_string(qfs_json_get(given, "model_type")), "gemma3_text") == 0)
        add_defaults(given, gemma3_defaults);
    return given;
}

static bool read_number(const cJSON *item, double *number)
{
    *number = cJSON_IsTrue(item);
    return cJSON_IsBool(item) || qfs_json_number(item, number);
}

double qfs_given_number(const cJSON *given, const char *path, double fallback)
{
    double number;

    return read_number(qfs_given_find(given, path), &number) ? number : fallback;
}

bool qfs_given_same_word(const char *a, const char *b)
{
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++) {
        if (qfs_words_include(synonyms[i], a) && qfs_words_include(synonyms[i], b))
            return true;
    }
    return g_strcmp0(a, b) == 0;
}

static bool read_choice(const struct qfs_setting *setting, const char *word, double *target)
{
    g_auto(GStrv) words = g_strsplit(setting->words, " ", 0);

    for (size_t i = 0; words[i]; i++) {
        *target = (double)i;
        if (qfs_given_same_word(words[i], word))
            return true;
    }
    return false;
}

static bool lists(const cJSON *list, uint64_t layer)
{
    uint64_t number;

    for (const cJSON *item = list->child; item; item = item->next) {
        if (qfs_json_count(item, &number) && number == layer)
            return true;
    }
    return false;
}

bool qfs_given_target(const cJSON *given, const struct qfs_setting *setting, uint64_t layer,
                      double *target)
{
    const cJSON *item = qfs_given_find(given, setting->key);
    const char *letters = setting->form == LETTERS ? qfs_json_string(item) : NULL;

    *target = 0;
    if (setting->form == LAYERS_WHERE) {
        *target = cJSON_IsArray(item) && lists(item, layer);
        return item != NULL;
    }
    if (letters)
        return strnlen(letters, layer + 1) > layer &&
               read_choice(setting, (const char[]){letters[layer], '\0'}, target);
    if (setting->form != SINGLE && cJSON_IsArray(item))
        item = cJSON_GetArrayItem(item, (int)layer);
    if (setting->kind == CHOICE)
        return read_choice(setting, qfs_json_string(item), target);
    return read_number(item, target) || (cJSON_IsNull(item) && (setting->kind == COUNT_OR_NULL ||
                                                                setting->kind == REAL_OR_NULL));
}
