/* Cohere's Command and Aya models. */
#include "codec/model/architecture/family/layer_norm.h"

#define HEAD_NORMS "has(blk.0.attn_q_norm.weight)"

static const struct qfs_value cohere2_values[] = {
    {"usual_window_period", "4"},
    REQUIRE("window", "its \"*.attention.sliding_window\" is missing or 0"),
    {0},
};

static const struct qfs_rule norm_for_each_head[] = {
    {"attn_q_norm.weight", "self_attn.q_norm.weight", "heads, head"},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", "key_heads, head"},
    {0},
};

static const struct qfs_setting logit_scale[] = {
    {"logit_scale", REAL, "real(logit_scale, 1)"},
    {0},
};

static const struct qfs_setting cohere[] = {
    /* The converter writes "model_max_length" there, if the config has that too. */
    {"max_position_embeddings", COUNT, "guess(context)"},
    {"use_qk_norm", FLAG, HEAD_NORMS},
    {0},
};

static const struct qfs_setting cohere2[] = {
    {"rotary_pct", LITERAL, "1.0"}, /* llama.cpp's converter reads it */
    {0},
};

const struct qfs_architecture qfs_family_cohere[] = {
    {
        .name = "command-r",
        .model_type = "cohere",
        .class_name = "CohereForCausalLM",
        .values = VALUES(grouped_heads, layer_norms),
        .stacks =
            STACKS(OUTER({embedding}, {head}),
                   LAYERS({sole_norm}, {attention}, {norm_for_each_head, HEAD_NORMS},
                          {qkv_biases, ATTENTION_BIAS}, {output_bias, ATTENTION_BIAS}, {mlp})),
        .settings =
            SETTINGS(tokens, decoder, layer_norm_eps, swiglu, attention_bias, logit_scale, cohere),
    },
    {
        .name = "cohere2",
        .model_type = "cohere2",
        .class_name = "Cohere2ForCausalLM",
        .values = VALUES(grouped_heads, layer_norms, cohere2_values),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({sole_norm}, {attention}, {mlp})),
        .settings = SETTINGS(tokens, decoder, layer_norm_eps, swiglu, attention_bias, some_windows,
                             logit_scale, cohere2),
    },
    {0},
};
