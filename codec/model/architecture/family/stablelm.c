/* StableLM. */
#include "codec/model/architecture/family/layer_norm.h"

#define HEAD_NORMS "has(blk.0.attn_q_norm.weight)"
#define IN_SERIES "has(blk.0.ffn_norm.weight)"

/* The converter writes true for a model whose config has no such setting, so the norms decide. */
static const struct qfs_value stablelm_values[] = {
    REQUIRE("flag(use_parallel_residual, 1) || " IN_SERIES,
            "its \"*.use_parallel_residual\" is false, but its MLP has no norm of its own"),
    {0},
};

static const struct qfs_rule stacked_head_norms[] = {
    {"attn_q_norm.weight", "self_attn.q_layernorm.norms.*.weight", "heads, head"},
    {"attn_k_norm.weight", "self_attn.k_layernorm.norms.*.weight", "key_heads, head"},
    {0},
};

static const struct qfs_setting stablelm[] = {
    {"use_qkv_bias", FLAG, ATTENTION_BIAS},
    {"qk_layernorm", FLAG, HEAD_NORMS},
    {"use_parallel_residual", FLAG, "!" IN_SERIES},
    {0},
};

const struct qfs_architecture qfs_family_stablelm[] = {
    {
        .name = "stablelm",
        .model_type = "stablelm",
        .class_name = "StableLmForCausalLM",
        .values = VALUES(grouped_heads, square_attention, layer_norms, stablelm_values),
        .stacks =
            STACKS(OUTER({embedding}, {final_norm_bias}, {head}),
                   LAYERS({norms, IN_SERIES}, {norm_biases, IN_SERIES}, {sole_norm, "!" IN_SERIES},
                          {sole_norm_bias, "!" IN_SERIES}, {attention},
                          {qkv_biases, ATTENTION_BIAS}, {stacked_head_norms, HEAD_NORMS}, {mlp})),
        .settings = SETTINGS(tokens, decoder, layer_norm_eps, swiglu, stablelm),
        .rope = ROPE_PARTIAL,
    },
    {0},
};
