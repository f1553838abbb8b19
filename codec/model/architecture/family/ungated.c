/* Models like Llama whose MLP has no gate. */
#include "codec/model/architecture/family/layer_norm.h"

static const struct qfs_value nemotron_values[] = {
    {"norm_offset", "1"},
    /* For half of a head, the converter writes half of hidden / heads, whatever a head's size. */
    {"rotated", "count(rope.dimension_count, 0) == floor(hidden / 2 / heads) ? floor(head / 2) : "
                "count(rope.dimension_count, head)"},
    {0},
};

static const struct qfs_rule ungated_mlp[] = {
    {"ffn_down.weight", "mlp.down_proj.weight", "hidden, inner"},
    {"ffn_up.weight", "mlp.up_proj.weight", "inner, hidden"},
    {"ffn_down.bias", "mlp.down_proj.bias", "hidden", .when = MLP_BIAS},
    {"ffn_up.bias", "mlp.up_proj.bias", "inner", .when = MLP_BIAS},
    {0},
};

static const struct qfs_rule starcoder2_mlp[] = {
    {"ffn_down.weight", "mlp.c_proj.weight", "hidden, inner"},
    {"ffn_up.weight", "mlp.c_fc.weight", "inner, hidden"},
    {"ffn_down.bias", "mlp.c_proj.bias", "hidden", .when = ATTENTION_BIAS},
    {"ffn_up.bias", "mlp.c_fc.bias", "inner", .when = ATTENTION_BIAS},
    {0},
};

static const struct qfs_rule apertus_layer[] = {
    {"attn_norm.weight", "attention_layernorm.weight", "hidden"},
    {"ffn_norm.weight", "feedforward_layernorm.weight", "hidden"},
    {"xielu.alpha_p", "mlp.act_fn.alpha_p", "1", .is_field = true},
    {"xielu.alpha_n", "mlp.act_fn.alpha_n", "1", .is_field = true},
    {"xielu.beta", "mlp.act_fn.beta", .is_field = true},
    {"xielu.eps", "mlp.act_fn.eps", .is_field = true},
    {0},
};

static const struct qfs_value apertus_values[] = {
    REQUIRE("!" MLP_BIAS, "its MLP has biases, which its class cannot express"),
    {0},
};

static const struct qfs_setting apertus[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_act", WORD, "xielu"},
    {"qk_norm", LITERAL,
     "true"}, /* as in the published configs; transformers takes it for granted */
    {0},
};

static const struct qfs_setting squared_relu[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_act", WORD, "relu2"},
    {"mlp_bias", FLAG, MLP_BIAS},
    {0},
};

static const struct qfs_setting nemotron[] = {
    {"norm_eps", REAL, EPSILON},
    {0},
};

static const struct qfs_setting starcoder2[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_act", WORD, "gelu_pytorch_tanh"},
    {"norm_epsilon", REAL, EPSILON},
    {"use_bias", FLAG, ATTENTION_BIAS},
    {"sliding_window", COUNT_OR_NULL, "number(attention.sliding_window, 4096)"},
    {0},
};

const struct qfs_architecture qfs_family_ungated[] = {
    {
        .name = "apertus",
        .model_type = "apertus",
        .class_name = "ApertusForCausalLM",
        .values = VALUES(grouped_heads, apertus_values),
        .stacks =
            STACKS(OUTER({embedding}, {head}),
                   LAYERS({apertus_layer}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                          {output_bias, ATTENTION_BIAS}, {ungated_mlp})),
        .settings = SETTINGS(tokens, decoder, attention_bias, apertus),
        .rope = ROPE_ALWAYS_TYPED,
    },
    {
        .name = "arcee",
        .model_type = "arcee",
        .class_name = "ArceeForCausalLM",
        .values = VALUES(grouped_heads, woven_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {ungated_mlp})),
        .settings = SETTINGS(tokens, decoder, attention_bias, squared_relu),
    },
    {
        .name = "nemotron",
        .model_type = "nemotron",
        .class_name = "NemotronForCausalLM",
        .values = VALUES(grouped_heads, layer_norms, nemotron_values),
        .stacks = STACKS(OUTER({embedding}, {final_norm_bias}, {head}),
                         LAYERS({norms}, {norm_biases}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {ungated_mlp})),
        .settings = SETTINGS(tokens, decoder, attention_bias, squared_relu, nemotron),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "starcoder2",
        .model_type = "starcoder2",
        .class_name = "Starcoder2ForCausalLM",
        .values = VALUES(grouped_heads, layer_norms),
        .stacks = STACKS(OUTER({embedding}, {final_norm_bias}, {head}),
                         LAYERS({norms}, {norm_biases}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {starcoder2_mlp})),
        .settings = SETTINGS(tokens, decoder, starcoder2),
    },
    {0},
};
