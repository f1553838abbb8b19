/* Gemma. */
#include "codec/model/architecture/family/common.h"

/* llama.cpp knows the 27B models, which scale queries otherwise, by their numbers of layers. */
static const struct qfs_value gemma2_values[] = {
    {"norm_offset", "1"},
    {"usual_window_period", "2"},
    {"usual_window", "4096"},
    {"is_27b", "layers == 46"},
    {0},
};

static const struct qfs_value gemma3_values[] = {
    {"norm_offset", "1"},
    {"usual_window_period", "6"},
    {"is_27b", "layers == 62"},
    {0},
};

static const struct qfs_rule gemma_norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden", NORM},
    {"post_attention_norm.weight", "post_attention_layernorm.weight", "hidden", NORM},
    {"ffn_norm.weight", "pre_feedforward_layernorm.weight", "hidden", NORM},
    {"post_ffw_norm.weight", "post_feedforward_layernorm.weight", "hidden", NORM},
    {0},
};

static const struct qfs_setting gemma[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_activation", WORD, "gelu_pytorch_tanh"},
    {"query_pre_attn_scalar", COUNT,
     "count(query_pre_attn_scalar, is_27b ? floor(hidden / heads) : head)"},
    {0},
};

static const struct qfs_setting gemma2[] = {
    {"hidden_act", WORD, "gelu_pytorch_tanh"}, /* vLLM wants both */
    {"attn_logit_softcapping", REAL_OR_NULL,
     "real(attn_logit_softcapping, has_key(attn_logit_softcapping) ? 0 : 50)"},
    {"final_logit_softcapping", REAL_OR_NULL,
     "real(final_logit_softcapping, has_key(final_logit_softcapping) ? 0 : 30)"},
    {0},
};

static const struct qfs_setting gemma3[] = {
    {"attn_logit_softcapping", LITERAL, "null"},
    {"final_logit_softcapping", REAL_OR_NULL, "real(final_logit_softcapping, 0)"},
    {"rope_local_base_freq", REAL, "real(rope.freq_base_swa, 10000)"},
    {0},
};

const struct qfs_architecture qfs_family_gemma[] = {
    {
        .name = "gemma2",
        .model_type = "gemma2",
        .class_name = "Gemma2ForCausalLM",
        .values = VALUES(grouped_heads, gemma2_values),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({gemma_norms}, {attention}, {mlp})),
        .settings = SETTINGS(tokens, decoder, attention_bias, some_windows, gemma, gemma2),
    },
    {
        .name = "gemma3",
        .model_type = "gemma3_text",
        .class_name = "Gemma3ForCausalLM",
        .values = VALUES(grouped_heads, gemma3_values),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({gemma_norms}, {attention}, {head_norms}, {mlp})),
        .settings = SETTINGS(tokens, decoder, attention_bias, some_windows, gemma, gemma3),
        .rope = ROPE_LOCAL_BASE,
    },
    {0},
};
