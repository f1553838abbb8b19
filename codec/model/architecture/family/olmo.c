/* OLMo, and EXAONE 4, which has its norms where OLMo 2 has. */
#include "codec/model/architecture/family/layer_norm.h"

static const struct qfs_value three_windows_in_four[] = {
    {"usual_window_period", "4"},
    {0},
};

static const struct qfs_value olmo3_values[] = {
    {"local_base", "real(rope.freq_base_swa, real(rope.freq_base, 10000))"},
    {0},
};

/* The first OLMo's norms have no weights. */
static const struct qfs_rule olmo_embedding[] = {
    {"token_embd.weight", "model.embed_tokens.weight", "vocabulary, hidden"},
    {0},
};

static const struct qfs_rule norms_after[] = {
    {"post_attention_norm.weight", "post_attention_layernorm.weight", "hidden"},
    {"post_ffw_norm.weight", "post_feedforward_layernorm.weight", "hidden"},
    {0},
};

static const struct qfs_rule norms_across_heads[] = {
    {"attn_q_norm.weight", "self_attn.q_norm.weight", "queries"},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", "keys"},
    {0},
};

static const struct qfs_setting clamp[] = {
    {"clip_qkv", REAL_OR_NULL, "real(attention.clamp_kqv, 0)"},
    {0},
};

/* transformers 5 gives "rope_theta" only to the layers without a window, and 500,000 to the rest.
 */
#define OTHER_BASE "local_base != 500000"
static const struct qfs_setting olmo3[] = {
    {"rope_parameters.full_attention.rope_type", WORD, "default", OTHER_BASE},
    {"rope_parameters.sliding_attention.rope_type", WORD, "default", OTHER_BASE},
    {"rope_parameters.sliding_attention.rope_theta", REAL, "guess(local_base)", OTHER_BASE},
    {0},
};

static const struct qfs_setting olmoe[] = {
    {"intermediate_size", COUNT, "expert_inner"},
    {"hidden_act", WORD, "silu"},
    {"num_experts", COUNT, "experts"},
    {"num_experts_per_tok", COUNT, "experts_used"},
    {"norm_topk_prob", FLAG, "flag(expert_weights_norm, 0)"},
    {0},
};

#define OLMO2_STACKS                                                                              \
    STACKS(OUTER({embedding}, {head}),                                                            \
           LAYERS({norms_after}, {attention}, {norms_across_heads}, {qkv_biases, ATTENTION_BIAS}, \
                  {output_bias, ATTENTION_BIAS}, {mlp}))

const struct qfs_architecture qfs_family_olmo[] = {
    {
        .name = "olmo",
        .model_type = "olmo",
        .class_name = "OlmoForCausalLM",
        .values = VALUES(grouped_heads, woven_heads, layer_norms),
        .stacks = STACKS(OUTER({olmo_embedding}, {head}), LAYERS({attention}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, clamp),
    },
    {
        .name = "olmo2",
        .when = "window",
        .model_type = "olmo3",
        .class_name = "Olmo3ForCausalLM",
        .values = VALUES(grouped_heads, three_windows_in_four, olmo3_values),
        .stacks = OLMO2_STACKS,
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, some_windows, olmo3),
        .rope = ROPE_LOCAL_BASE,
    },
    {
        .name = "olmo2",
        .model_type = "olmo2",
        .class_name = "Olmo2ForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = OLMO2_STACKS,
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias),
    },
    {
        .name = "olmoe",
        .model_type = "olmoe",
        .class_name = "OlmoeForCausalLM",
        .values = VALUES(grouped_heads, square_attention),
        .stacks =
            STACKS(OUTER({embedding}, {head}),
                   LAYERS({norms}, {attention}, {norms_across_heads}, {qkv_biases, ATTENTION_BIAS},
                          {output_bias, ATTENTION_BIAS}, {routed_experts})),
        .settings = SETTINGS(tokens, decoder, attention_bias, clamp, olmoe),
    },
    {
        .name = "exaone4",
        .model_type = "exaone4",
        .class_name = "Exaone4ForCausalLM",
        .values = VALUES(grouped_heads, three_windows_in_four),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms_after}, {attention}, {head_norms}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, some_windows, window),
    },
    {0},
};
