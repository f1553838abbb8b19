#include "codec/model/architecture/agreement.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/keys.h"
#include "codec/model/architecture/llama3.h"

#include <math.h>

/* Where a setting is, if a config has transformers 5's "rope_parameters". */
enum place {
    TOP,
    ROPE,       /* there, and for the layers without a window */
    LOCAL_ROPE, /* there, for those with one */
    SCALING,    /* as ROPE; and in "rope_scaling" otherwise */
};

/* A rebuilt setting is binding only if the file has its key. Otherwise it was a guess. */
static const struct recorded {
    const char *setting;
    const char *key; /* NULL if it comes from a tensor */
    enum place place;
} recorded[] = {
    {"rms_norm_eps", "attention.layer_norm_rms_epsilon"},
    {"layer_norm_epsilon", "attention.layer_norm_epsilon"},
    {"num_experts_per_tok", "expert_used_count"},
    {"norm_topk_prob", "norm_top_k_prob"},
    {"attn_logit_softcapping", "attn_logit_softcapping"},
    {"final_logit_softcapping", "final_logit_softcapping"},
    {"sliding_window", "attention.sliding_window"},
    {"layer_types", "attention.sliding_window_pattern"},
    {"swiglu_limit", "swiglu_clamp_exp"},
    {"rope_theta", "rope.freq_base", ROPE},
    {"partial_rotary_factor", "rope.dimension_count", ROPE},
    {"original_max_position_embeddings", "rope.scaling.original_context_length", ROPE},
    {"rope_local_base_freq", "rope.freq_base_swa", LOCAL_ROPE},
    {"factor", "rope.scaling.factor", SCALING},
    {"original_max_position_embeddings", "rope.scaling.original_context_length", SCALING},
    {"beta_fast", "rope.scaling.yarn_beta_fast", SCALING},
    {"beta_slow", "rope.scaling.yarn_beta_slow", SCALING},
    {"short_factor", NULL, SCALING},
    {"long_factor", NULL, SCALING},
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

    if (qfs_json_number(ours, &a))
        return qfs_json_number(theirs, &b) && qfs_keys_agree(a, b);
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

static const char *scaling_type(const cJSON *scaling)
{
    const char *type = qfs_json_string(qfs_json_get(scaling, "rope_type"));

    type = type ? type : qfs_json_string(qfs_json_get(scaling, "type"));

    /* GGUF has no way to record dynamic scaling. */
    if (!type || g_str_equal(type, "dynamic") ||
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

    if (!other && cJSON_IsObject(ours))
        cJSON_AddItemToObject(theirs, "rope_scaling", cJSON_Duplicate(ours, true));
    if (!other || !ours)
        return true;
    if (!g_str_equal(scaling_type(ours), scaling_type(other)) ||
        (g_str_equal(scaling_type(ours), "llama3") &&
         !qfs_llama3_agree(&a, &b, (size_t)number_or(rebuilt, "head_dim", 0) / 2,
                           number_or(rebuilt, "rope_theta", NAN))))
        return qfs_fail(error, "its RoPE scaling differs");
    return true;
}

static const cJSON *find_setting(const cJSON *config, const struct recorded *row)
{
    const cJSON *local = qfs_json_get(qfs_json_get(config, "rope_parameters"), "sliding_attention");
    const cJSON *nested = row->place == LOCAL_ROPE ? qfs_json_get(local, "rope_theta")
                          : row->place != TOP      ? qfs_json_get(scaling_of(config), row->setting)
                                                   : NULL;

    return nested || row->place == SCALING ? nested : qfs_json_get(config, row->setting);
}

static bool settle(const struct recorded *row, const cJSON *rebuilt, cJSON *theirs, GError **error)
{
    const cJSON *ours = find_setting(rebuilt, row);
    const cJSON *other = find_setting(theirs, row);
    bool is_whole_head = g_str_equal(row->setting, "partial_rotary_factor") &&
                         number_or(rebuilt, row->setting, 0) == 1;

    if (!ours || cJSON_IsNull(ours))
        return true;
    if (other)
        return same(ours, other) || qfs_fail(error, "its %s differs", row->setting);
    if (row->place != SCALING && !is_whole_head && qfs_json_get(rebuilt, row->setting))
        cJSON_AddItemToObject(theirs, row->setting, cJSON_Duplicate(ours, true));
    return true;
}

bool qfs_agreement_settle(const struct qfs_model *model, cJSON *theirs, GError **error)
{
    g_autofree char *name = NULL;
    g_auto(qfs_keys) keys = {0};

    if (!qfs_gguf_text_if_any(model->container, QFS_GGUF_ARCHITECTURE_KEY, &name, error))
        return false;
    if (!name)
        return true;
    if (!settle_scaling(model->config, theirs, error))
        return false;
    qfs_keys_init(&keys, model->container, name);
    for (size_t i = 0; i < G_N_ELEMENTS(recorded); i++) {
        if ((!recorded[i].key || qfs_keys_has(&keys, recorded[i].key)) &&
            !settle(&recorded[i], model->config, theirs, error))
            return false;
    }
    return true;
}
