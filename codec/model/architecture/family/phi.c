/* Phi. */
#include "codec/model/architecture/family/layer_norm.h"

#define HEAD_BIAS "has(output.bias)"
#define LONG_ROPE "has(rope_factors_long.weight)"

static const struct qfs_rule phi2_embedding[] = {
    {"token_embd.weight", "model.embed_tokens.weight", "vocabulary, hidden"},
    {"output_norm.weight", "model.final_layernorm.weight", "hidden"},
    {"output_norm.bias", "model.final_layernorm.bias", "hidden"},
    {0},
};

static const struct qfs_rule head_bias[] = {
    {"output.bias", "lm_head.bias", "vocabulary"},
    {0},
};

static const struct qfs_rule phi2_layer[] = {
    {"attn_q.weight", "self_attn.q_proj.weight", "queries, hidden"},
    {"attn_k.weight", "self_attn.k_proj.weight", "keys, hidden"},
    {"attn_v.weight", "self_attn.v_proj.weight", "keys, hidden"},
    {"attn_output.weight", "self_attn.dense.weight", "hidden, queries"},
    {"attn_output.bias", "self_attn.dense.bias", "hidden"},
    {"ffn_up.weight", "mlp.fc1.weight", "inner, hidden"},
    {"ffn_up.bias", "mlp.fc1.bias", "inner"},
    {"ffn_down.weight", "mlp.fc2.weight", "hidden, inner"},
    {"ffn_down.bias", "mlp.fc2.bias", "hidden"},
    {0},
};

static const struct qfs_rule phi3_layer[] = {
    {"attn_qkv.weight", "self_attn.qkv_proj.weight", "queries + 2 * keys, hidden"},
    {"attn_output.weight", "self_attn.o_proj.weight", "hidden, queries"},
    {"ffn_down.weight", "mlp.down_proj.weight", "hidden, inner"},
    {"ffn_up.weight", "mlp.gate_up_proj.weight", "2 * inner, hidden"},
    {0},
};

static const struct qfs_setting phi2[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_act", WORD, "gelu_new"},
    {"qk_layernorm", LITERAL, "false"},
    {0},
};

/* Its router uses the jitter as a threshold, even when it is not training. */
static const struct qfs_setting phimoe[] = {
    {"intermediate_size", COUNT, "expert_inner"},
    {"lm_head_bias", FLAG, HEAD_BIAS},
    {"router_jitter_noise", LITERAL, "0.01"},
    {"rope_scaling.short_mscale", REAL, "guess(real(rope.scaling.attn_factor, 1))", LONG_ROPE},
    {"rope_scaling.long_mscale", REAL, "guess(real(rope.scaling.attn_factor, 1))", LONG_ROPE},
    {0},
};

const struct qfs_architecture qfs_family_phi[] = {
    {
        .name = "phi2",
        .model_type = "phi",
        .class_name = "PhiForCausalLM",
        .values = VALUES(grouped_heads, layer_norms),
        .stacks = STACKS(OUTER({phi2_embedding}, {head}, {head_bias}),
                         LAYERS({sole_norm}, {sole_norm_bias}, {phi2_layer}, {qkv_biases})),
        .settings = SETTINGS(tokens, decoder, layer_norm_eps, phi2),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "phimoe",
        .model_type = "phimoe",
        .class_name = "PhiMoEForCausalLM", /* as published */
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {final_norm_bias}, {head}, {head_bias, HEAD_BIAS}),
                         LAYERS({norms}, {norm_biases}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mixtral_router}, {mixtral_stacks})),
        .settings =
            SETTINGS(tokens, decoder, swiglu, attention_bias, window, local_experts, phimoe),
        .rope = ROPE_LONG_ONLY,
    },
    {
        .name = "phi3",
        .model_type = "phi3",
        .class_name = "Phi3ForCausalLM",
        .values = VALUES(grouped_heads, fused_qkv),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {phi3_layer})),
        .settings = SETTINGS(tokens, decoder, swiglu, window),
        .rope = ROPE_PARTIAL | ROPE_LONG_ONLY,
    },
    {0},
};
