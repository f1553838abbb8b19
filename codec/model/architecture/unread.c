/*
 * The keys that no step has read. Each must be known to leave the model's arithmetic as the config
 * has it, whether or not llama.cpp heeds it for this architecture: whoever wrote it may.
 */
#include "codec/model/architecture/name_mapper.h"

#include "codec/container/gguf_field.h"

#include <math.h>
#include <string.h>

#define IS(key, usual)                      \
    {                                       \
        key, "number(" key ", 0) == " usual \
    }
/* In llama.cpp, 0 stands for none. */
#define IS_0_OR(key, usual)                                               \
    {                                                                     \
        key, "!number(" key ", 0) || near(number(" key ", 0), " usual ")" \
    }

/* A key that ends with a dot stands for all that start so. One row of several is enough. */
static const struct inert_key {
    const char *key;
    const char *when; /* NULL for always */
} inert_keys[] = {
    /* The tensors decide these. */
    {"vocab_size"},
    {"feed_forward_length"},
    {"expert_count"},
    {"expert_used_count"},
    {"expert_shared_count"},
    {"expert_feed_forward_length"},
    {"expert_shared_feed_forward_length"},

    /* Other towers. Of a text, each section of a multimodal RoPE gets the same position. */
    {"vision.", "!is_tower"},
    {"audio.", "!is_tower"},
    {"deepstack_mapping"},
    {"mm.", "!is_tower"},
    {"image_token_index"},
    {"image_token_id"},
    {"vision_start_token_id"},
    {"vision_end_token_id"},
    {"spatial_merge_size"},
    {"n_deepstack_layers"},
    {"rope.dimension_sections"},
    {"rope.section_order"},
    {"mrope_sections"},
    {"rope.mrope_section"},
    {"rope.mrope_interleaved"},

    /* Of a projector, whose type has chosen its rows. */
    {"projector_type", "is_tower"},
    {"vision.projector_type"},
    {"vision.feed_forward_length"},
    {"has_vision_encoder", "flag(has_vision_encoder, 0)"},
    IS("vision.num_channels", "3"),
    IS("vision.attention.key_length", "head"),
    IS("has_audio_encoder", "0"),
    IS("has_text_encoder", "0"),
    IS("has_llava_projector", "0"),

    /* Details of what the model does not have. */
    {"attention.layer_norm_epsilon"},
    {"attention.layer_norm_rms_epsilon"},
    {"attention.sliding_window_pattern"},
    {"attention.temperature_length"},
    {"context_length"},
    {"decoder_start_token_id"},
    {"classifier."},

    /* Notes. gguf_keys.c has judged the layout. */
    {"rope.scaling.finetuned"},
    {"altup.lr_multiplier"},
    {"tensor_data_layout"},
    {"source_quantization"},
    {"source_fp8_tensors"},

    /*
     * The converter puts either of two settings here, of which transformers heeds one. llama.cpp
     * heeds neither, and the published models that have this key had the other.
     */
    {"rope.scaling.yarn_attn_factor"},

    IS("attention.rope_pattern", "1"),
    IS("classifier_free_guidance", "0"),
    IS("ssm.dt_b_c_rms", "0"),
    IS("swin_norm", "0"),
    IS("use_parallel_residual", "0"),
    IS_0_OR("attention.output_scale", "1"),
    IS_0_OR("attention.value_scale", "1"),
    IS_0_OR("embedding_scale", "1"),
    IS_0_OR("logit_scale", "1"),
    IS_0_OR("residual_scale", "1"),
    IS_0_OR("rope.freq_scale", "1"),
    IS_0_OR("rope.scaling.mscale", "1"),
    IS_0_OR("num_loops", "1"),
    IS_0_OR("expert_gating_func", "1"), /* softmax */
    IS_0_OR("expert_group_count", "1"),
    IS_0_OR("expert_group_used_count", "1"),
    IS_0_OR("expert_weights_scale", "1"),
    IS_0_OR("interleave_moe_layer_step", "1"),
    IS_0_OR("moe_every_n_layers", "1"),
    IS_0_OR("attention.value_length", "head"),
    IS_0_OR("attention.key_length_swa", "head"),
    IS_0_OR("attention.value_length_swa", "head"),
    IS_0_OR("rope.dimension_count_swa", "head"),
    IS_0_OR("embedding_length_out", "hidden"),
    IS_0_OR("vocab_size_unpadded", "vocabulary"),
    {"attention.sliding_window", "!window || window >= context"},
    {"expert_weights_norm",
     "!count(expert_count, 0) || flag(expert_weights_norm, 0) == setting(norm_topk_prob, 1)"},
    IS_0_OR("attention.scale", "1 / sqrt(setting(query_pre_attn_scalar, head))"),
};

static bool is_usual_activation(const struct qfs_name_mapper *mapper, const char *text)
{
    static const char *const keys[] = {"hidden_act", "hidden_activation", "activation_function"};

    for (size_t i = 0; text && i < G_N_ELEMENTS(keys); i++) {
        if (g_strcmp0(qfs_json_string(qfs_json_get(mapper->config, keys[i])), text) == 0)
            return true;
    }
    return false;
}

static bool is_about(const struct inert_key *row, const char *key)
{
    return g_str_has_suffix(row->key, ".") ? g_str_has_prefix(key, row->key)
                                           : g_str_equal(key, row->key);
}

static bool check_key(struct qfs_name_mapper *mapper, const char *name, const char *key,
                      GError **error)
{
    g_autofree char *text = NULL;
    bool is_known = false;
    double number;

    if (!qfs_keys_number(mapper->keys, key, NAN, &number, error) ||
        !qfs_gguf_text_if_any(mapper->container, name, &text, error))
        return false;
    if (((mapper->architecture->rope & ROPE_NONE) && g_str_has_prefix(key, "rope.")) ||
        (g_str_equal(key, "hidden_activation") && is_usual_activation(mapper, text)))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(inert_keys); i++) {
        bool is_inert = false;

        if (!is_about(&inert_keys[i], key))
            continue;
        if (!qfs_name_mapper_holds(mapper, inert_keys[i].when, &is_inert, error))
            return false;
        if (is_inert)
            return true;
        is_known = true;
    }

    /* In llama.cpp, 0 is the value of a number that is not set. */
    if (!is_known && number == 0 && qfs_gguf_find(mapper->container, name)->type != QFS_GGUF_BOOL)
        return true;
    return qfs_fail(error, "its \"%.200s\" has a value that the config of %s cannot express", name,
                    mapper->architecture->class_name);
}

bool qfs_name_mapper_check_unread(struct qfs_name_mapper *mapper, GError **error)
{
    g_autofree char *prefix = g_strconcat(mapper->keys->architecture, ".", NULL);
    g_autoptr(GList) names = qfs_gguf_keys(mapper->container);

    for (const GList *each = names; each; each = each->next) {
        const char *name = each->data;

        if (g_str_has_prefix(name, prefix) &&
            !g_hash_table_contains(mapper->keys->read, qfs_gguf_find(mapper->container, name)) &&
            !check_key(mapper, name, name + strlen(prefix), error))
            return false;
    }
    return true;
}
