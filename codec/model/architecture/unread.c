/*
 * The keys that no step has read. Each must be known to leave the model's arithmetic as the config
 * has it, whether or not llama.cpp heeds it for this architecture: whoever wrote it may.
 */
#include "codec/model/architecture/name_mapper.h"

#include "codec/container/gguf_field.h"

#include <math.h>
#include <string.h>

enum inert_when {
    ALWAYS,
    EQUAL,       /* it is `number` */
    EQUAL_OR_0,  /* or else 0, which stands for none */
    LIKE_DIM,    /* it is the enum qfs_dim in `number` */
    FULL_WINDOW, /* it is 0, or holds the whole context */
    NO_ROPE,
    USUAL_ACTIVATION,
    USUAL_EXPERT_NORM,
    USUAL_QUERY_SCALE,
};

/* A key that ends with a dot stands for all that start so. One row of several is enough. */
static const struct inert_key {
    const char *key;
    enum inert_when when;
    double number;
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
    {"vision."},
    {"audio."},
    {"mm."},
    {"rope.dimension_sections"},
    {"rope.section_order"},
    {"rope.mrope_section"},
    {"rope.mrope_interleaved"},

    /* Details of what the model does not have. */
    {"attention.layer_norm_epsilon"},
    {"attention.layer_norm_rms_epsilon"},
    {"attention.sliding_window_pattern"},
    {"attention.temperature_length"},
    {"decoder_start_token_id"},
    {"rope.", NO_ROPE},

    /* Notes. gguf_keys.c has judged the layout. */
    {"rope.scaling.finetuned"},
    {"tensor_data_layout"},
    {"source_quantization"},
    {"source_fp8_tensors"},

    /*
     * The converter puts either of two settings here, of which transformers heeds one. llama.cpp
     * heeds neither, and the published models that have this key had the other.
     */
    {"rope.scaling.yarn_attn_factor"},

    /* Given a causal model and no more, sentence-transformers and vLLM take its last token. */
    {"pooling_type", EQUAL_OR_0, 3},
    {"pooling_type", EQUAL, -1},
    {"pooling_type", EQUAL, UINT32_MAX},

    {"attention.rope_pattern", EQUAL, true},
    {"classifier_free_guidance", EQUAL, false},
    {"ssm.dt_b_c_rms", EQUAL, false},
    {"swin_norm", EQUAL, false},
    {"use_parallel_residual", EQUAL, false},
    {"attention.output_scale", EQUAL_OR_0, 1},
    {"attention.value_scale", EQUAL_OR_0, 1},
    {"embedding_scale", EQUAL_OR_0, 1},
    {"logit_scale", EQUAL_OR_0, 1},
    {"residual_scale", EQUAL_OR_0, 1},
    {"rope.freq_scale", EQUAL_OR_0, 1},
    {"num_loops", EQUAL_OR_0, 1},
    {"expert_gating_func", EQUAL_OR_0, 1}, /* softmax */
    {"expert_group_count", EQUAL_OR_0, 1},
    {"expert_group_used_count", EQUAL_OR_0, 1},
    {"expert_weights_scale", EQUAL_OR_0, 1},
    {"interleave_moe_layer_step", EQUAL_OR_0, 1},
    {"moe_every_n_layers", EQUAL_OR_0, 1},
    {"attention.value_length", LIKE_DIM, HEAD},
    {"attention.key_length_swa", LIKE_DIM, HEAD},
    {"attention.value_length_swa", LIKE_DIM, HEAD},
    {"rope.dimension_count_swa", LIKE_DIM, HEAD},
    {"embedding_length_out", LIKE_DIM, HIDDEN},
    {"vocab_size_unpadded", LIKE_DIM, VOCABULARY},
    {"attention.sliding_window", FULL_WINDOW},
    {"hidden_activation", USUAL_ACTIVATION},
    {"expert_weights_norm", USUAL_EXPERT_NORM},
    {"attention.scale", USUAL_QUERY_SCALE},
};

struct value {
    double number;    /* NaN if it is none */
    const char *text; /* NULL if it is none */
};

static double query_scale(const struct qfs_name_mapper *mapper)
{
    double scalar;

    if (!qfs_json_number(qfs_json_get(mapper->config, "query_pre_attn_scalar"), &scalar))
        scalar = (double)mapper->dims[HEAD];
    return 1 / sqrt(scalar);
}

static bool is_usual_activation(const struct qfs_name_mapper *mapper, const char *text)
{
    static const char *const keys[] = {"hidden_act", "hidden_activation", "activation_function"};

    for (size_t i = 0; text && i < G_N_ELEMENTS(keys); i++) {
        if (g_strcmp0(qfs_json_string(qfs_json_get(mapper->config, keys[i])), text) == 0)
            return true;
    }
    return false;
}

static bool is_inert(const struct qfs_name_mapper *mapper, const struct inert_key *row,
                     struct value value)
{
    const uint64_t *dims = mapper->dims;
    double number = value.number;

    switch (row->when) {
    case ALWAYS:
        return true;
    case EQUAL:
        return number == row->number;
    case EQUAL_OR_0:
        return number == row->number || number == 0;
    case LIKE_DIM:
        return number == (double)dims[(int)row->number] || number == 0;
    case FULL_WINDOW:
        return number >= (double)dims[CONTEXT] || number == 0;
    case NO_ROPE:
        return mapper->architecture->rope == ROPE_NONE;
    case USUAL_ACTIVATION:
        return is_usual_activation(mapper, value.text);
    case USUAL_EXPERT_NORM:
        return dims[EXPERTS] == 0 ||
               number == !cJSON_IsFalse(qfs_json_get(mapper->config, "norm_topk_prob"));
    case USUAL_QUERY_SCALE:
        return qfs_keys_agree(number, query_scale(mapper)) || number == 0;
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
    for (size_t i = 0; i < G_N_ELEMENTS(inert_keys); i++) {
        if (!is_about(&inert_keys[i], key))
            continue;
        if (is_inert(mapper, &inert_keys[i], (struct value){number, text}))
            return true;
        is_known |= inert_keys[i].when != NO_ROPE;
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
