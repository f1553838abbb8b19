#include "codec/model/architecture/agreement.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/keys.h"
#include "codec/model/architecture/llama3.h"

#include <math.h>
#include <string.h>

#define TEXT_CONFIG "text_config"
#define ALL_DIM "mscale_all_dim"
#define SCALING "rope_scaling."

/* A config that leaves one of these to a default says too little to be matched. */
static const char *const required[] = {
    "vocab_size", "hidden_size", "num_hidden_layers", "n_embd", "n_layer", "d_model", NULL};

/* Names that transformers takes for one setting. */
static const char *const synonyms[][4] = {
    {"num_experts", "num_local_experts", "n_routed_experts"},
};

/* Model types whose tensors are the same, and that GGUF does not tell apart: ours, and theirs. */
static const char *const kin[][2] = {
    {"llama", "mistral"},
    {"glm4_moe", "solar_open"},
};

/* What rope.c writes is binding only if the file has its key. Otherwise it was a guess. */
static const struct {
    const char *setting;
    const char *key; /* NULL if it comes from a tensor */
} rope_settings[] = {
    {"rope_theta", "rope.freq_base"},
    {"partial_rotary_factor", "rope.dimension_count"},
    {"original_max_position_embeddings", "rope.scaling.original_context_length"},
    {SCALING "factor", "rope.scaling.factor"},
    {SCALING "original_max_position_embeddings", "rope.scaling.original_context_length"},
    {SCALING "beta_fast", "rope.scaling.yarn_beta_fast"},
    {SCALING "beta_slow", "rope.scaling.yarn_beta_slow"},
    {SCALING "short_factor"},
    {SCALING "long_factor"},
};

static double number_or(const cJSON *object, const char *key, double fallback)
{
    double number;

    return qfs_json_number(qfs_json_get(object, key), &number) ? number : fallback;
}

static bool same(const cJSON *ours, const cJSON *theirs)
{
    double a;
    double b;

    /* Whole numbers must be equal, however large. */
    if (qfs_json_number(ours, &a))
        return qfs_json_number(theirs, &b) &&
               (cJSON_IsRaw(ours) && strpbrk(ours->valuestring, ".e") ? qfs_keys_agree(a, b)
                                                                      : a == b);
    if (!cJSON_IsArray(ours) || !cJSON_IsArray(theirs))
        return cJSON_Compare(ours, theirs, true);
    for (ours = ours->child, theirs = theirs->child; ours && theirs && same(ours, theirs);) {
        ours = ours->next;
        theirs = theirs->next;
    }
    return !ours && !theirs;
}

/* NULL if the config does not speak of scaling, and a JSON null if it says that there is none. */
static cJSON *scaling_of(const cJSON *config)
{
    cJSON *scaling = qfs_json_get(config, "rope_scaling");
    cJSON *parameters = qfs_json_get(config, "rope_parameters");
    cJSON *global = qfs_json_get(parameters, "full_attention");

    if (cJSON_IsObject(scaling) || !cJSON_IsObject(parameters))
        return scaling;
    return global ? global : parameters;
}

const char *qfs_agreement_scaling_type(const cJSON *scaling)
{
    const char *type = qfs_json_string(qfs_json_get(scaling, "rope_type"));

    type = type ? type : qfs_json_string(qfs_json_get(scaling, "type"));

    /* GGUF has no way to record dynamic scaling. */
    if (!type || g_str_equal(type, "dynamic") || g_str_equal(type, "mrope") ||
        (g_str_equal(type, "linear") && number_or(scaling, "factor", 0) == 1))
        return "default";
    return g_str_equal(type, "su") ? "longrope" : type;
}

static struct qfs_llama3 read_llama3(const cJSON *scaling)
{
    return (struct qfs_llama3){
        .factor = number_or(scaling, "factor", NAN),
        .context = number_or(scaling, "original_max_position_embeddings", NAN),
        .low = number_or(scaling, "low_freq_factor", NAN),
        .high = number_or(scaling, "high_freq_factor", NAN),
    };
}

static bool settle_scaling(const cJSON *rebuilt, cJSON *theirs, GError **error)
{
    const cJSON *ours = scaling_of(rebuilt);
    const cJSON *other = scaling_of(theirs);
    struct qfs_llama3 a = read_llama3(ours);
    struct qfs_llama3 b = read_llama3(other);

    if (!other && cJSON_IsObject(qfs_json_get(rebuilt, "rope_scaling")))
        cJSON_AddItemToObject(theirs, "rope_scaling", cJSON_Duplicate(ours, true));
    if (!other || !ours)
        return true;
    if (!g_str_equal(qfs_agreement_scaling_type(ours), qfs_agreement_scaling_type(other)) ||
        (qfs_json_get(ours, ALL_DIM) &&
         !same(qfs_json_get(ours, ALL_DIM), qfs_json_get(other, ALL_DIM))) ||
        (g_str_equal(qfs_agreement_scaling_type(ours), "llama3") &&
         !qfs_llama3_agree(&a, &b, (size_t)number_or(rebuilt, "head_dim", 0) / 2,
                           number_or(rebuilt, "rope_theta", NAN))))
        return qfs_fail(error, "its RoPE scaling differs");
    return true;
}

static const cJSON *unless_null(const cJSON *item)
{
    return cJSON_IsNull(item) ? NULL : item;
}

/* transformers 5 keeps in "rope_parameters" what earlier versions had at the top. */
static const cJSON *find_setting(const cJSON *config, const char *key)
{
    const cJSON *local = qfs_json_get(qfs_json_get(config, "rope_parameters"), "sliding_attention");
    const cJSON *found = g_str_equal(key, "rope_local_base_freq")
                             ? qfs_json_get(local, "rope_theta")
                             : qfs_json_get(scaling_of(config), key);

    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++) {
        for (const char *const *name = synonyms[i]; *name && g_strv_contains(synonyms[i], key);
             name++)
            found = found ? found : unless_null(qfs_json_get(config, *name));
    }
    return found ? found : unless_null(qfs_json_get(config, key));
}

/* The object that a path's first name stands for. Theirs is made if it is missing. */
static cJSON *enter(cJSON *config, const char *name, bool makes)
{
    cJSON *inner =
        g_str_equal(name, "rope_scaling") ? scaling_of(config) : qfs_json_get(config, name);

    if (cJSON_IsObject(inner) || !makes)
        return inner;
    cJSON_DeleteItemFromObjectCaseSensitive(config, name);
    return cJSON_AddObjectToObject(config, name);
}

static bool settle(const char *path, cJSON *rebuilt, cJSON *theirs, GError **error)
{
    const char *dot = strchr(path, '.');

    if (dot) {
        g_autofree char *name = g_strndup(path, (gsize)(dot - path));
        cJSON *inner = enter(rebuilt, name, false);

        return !cJSON_IsObject(inner) || settle(dot + 1, inner, enter(theirs, name, true), error);
    }

    const cJSON *ours = unless_null(qfs_json_get(rebuilt, path));
    const cJSON *other = find_setting(theirs, path);

    /* Older converters stored a tied head a second time, which does no harm. */
    if (!ours || (g_str_equal(path, "tie_word_embeddings") && cJSON_IsFalse(ours) && other))
        return true;
    if (other)
        return same(ours, other) ||
               qfs_fail(error, "its %s differs",
                        g_str_equal(other->string, "rope_theta") ? path : other->string);
    cJSON_DeleteItemFromObjectCaseSensitive(theirs, path);
    cJSON_AddItemToObject(theirs, path, cJSON_Duplicate(ours, true));
    return true;
}

static bool is_of_type(const cJSON *rebuilt, const cJSON *theirs)
{
    const char *ours = qfs_json_string(qfs_json_get(rebuilt, "model_type"));
    const char *other = qfs_json_string(qfs_json_get(theirs, "model_type"));

    for (size_t i = 0; i < G_N_ELEMENTS(kin); i++) {
        if (g_strcmp0(ours, kin[i][0]) == 0 && g_strcmp0(other, kin[i][1]) == 0)
            return true;
    }
    return g_strcmp0(ours, other) == 0;
}

static bool names_classifier(const cJSON *config)
{
    const char *name =
        qfs_json_string(cJSON_GetArrayItem(qfs_json_get(config, "architectures"), 0));

    return name && g_str_has_suffix(name, "ForSequenceClassification");
}

static bool check_kind(const cJSON *rebuilt, const cJSON *theirs, GError **error)
{
    if (!is_of_type(rebuilt, theirs))
        return qfs_fail(error, "its model_type differs");
    if (names_classifier(rebuilt) && !names_classifier(theirs))
        return qfs_fail(error, "its architectures name no classifier");
    for (const char *const *key = required; *key; key++) {
        if (qfs_json_get(rebuilt, *key) && !find_setting(theirs, *key))
            return qfs_fail(error, "it gives no %s", *key);
    }
    return true;
}

bool qfs_agreement_settle_rope(const struct qfs_model *model, cJSON *rebuilt, cJSON *theirs,
                               GError **error)
{
    g_autofree char *name = qfs_gguf_text(model->container, QFS_GGUF_ARCHITECTURE_KEY, error);
    g_auto(qfs_keys) keys = {0};

    if (!name || !settle_scaling(rebuilt, theirs, error))
        return false;
    qfs_keys_init(&keys, model->container, name);
    for (size_t i = 0; i < G_N_ELEMENTS(rope_settings); i++) {
        if ((!rope_settings[i].key || qfs_keys_has(&keys, rope_settings[i].key)) &&
            !settle(rope_settings[i].setting, rebuilt, theirs, error))
            return false;
    }
    return true;
}

static void take_text_config(const cJSON *rebuilt, cJSON **theirs)
{
    cJSON *text = cJSON_DetachItemViaPointer(*theirs, qfs_json_get(*theirs, TEXT_CONFIG));

    cJSON_DeleteItemFromObjectCaseSensitive(text, "architectures");
    cJSON_AddItemToObject(text, "architectures",
                          cJSON_Duplicate(qfs_json_get(rebuilt, "architectures"), true));
    cJSON_Delete(*theirs);
    *theirs = text;
}

bool qfs_agreement_settle(const struct qfs_model *model, cJSON **theirs, GError **error)
{
    cJSON *ours = model->config;
    cJSON *text = qfs_json_get(ours, TEXT_CONFIG);

    if (!text && cJSON_IsObject(qfs_json_get(*theirs, TEXT_CONFIG)))
        take_text_config(ours, theirs);

    /* Qwen2-VL's has the text's settings at the top. */
    bool is_flat =
        !qfs_json_get(*theirs, TEXT_CONFIG) && qfs_json_get(*theirs, "num_hidden_layers");
    cJSON *their_text = text && !is_flat ? enter(*theirs, TEXT_CONFIG, true) : *theirs;

    if (!check_kind(ours, *theirs, error) ||
        !qfs_agreement_settle_rope(model, text ? text : ours, their_text, error))
        return false;
    for (guint i = 0; i < model->recorded->len; i++) {
        const char *path = model->recorded->pdata[i];

        if (g_str_has_prefix(path, TEXT_CONFIG ".")
                ? !settle(path + strlen(TEXT_CONFIG "."), text, their_text, error)
                : !settle(path, ours, *theirs, error))
            return false;
    }
    return true;
}
