/* Llama, and the Mistral models that GGUF also calls so. */
#include "codec/model/architecture/family/common.h"

#define SINGLE_EXPERTS "has(blk.0.ffn_gate.0.weight)"

/* As llama.cpp stored them before it had stacks. */
static const struct qfs_rule mixtral_singles[] = {
    {"ffn_down.*.weight", "block_sparse_moe.experts.*.w2.weight", "hidden, expert_inner"},
    {"ffn_gate.*.weight", "block_sparse_moe.experts.*.w1.weight", "expert_inner, hidden"},
    {"ffn_up.*.weight", "block_sparse_moe.experts.*.w3.weight", "expert_inner, hidden"},
    {0},
};

static const struct qfs_setting llama[] = {
    {"mlp_bias", FLAG, MLP_BIAS},
    {0},
};

static const struct qfs_setting mixtral[] = {
    {"intermediate_size", COUNT, "expert_inner"},
    {0},
};

const struct qfs_architecture qfs_family_llama[] = {
    {
        .name = "llama",
        .when = "has(blk.0.ffn_gate_inp.weight)",
        .model_type = "mixtral",
        .class_name = "MixtralForCausalLM",
        .values = VALUES(grouped_heads, woven_heads),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {mixtral_router},
                                                            {mixtral_stacks, "!" SINGLE_EXPERTS},
                                                            {mixtral_singles, SINGLE_EXPERTS})),
        .settings = SETTINGS(tokens, decoder, swiglu, window, local_experts, mixtral),
    },
    {
        .name = "llama",
        .when = "window",
        .model_type = "mistral",
        .class_name = "MistralForCausalLM",
        .values = VALUES(grouped_heads, woven_heads),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, window),
    },
    {
        .name = "llama",
        .model_type = "llama",
        .class_name = "LlamaForCausalLM",
        .values = VALUES(grouped_heads, woven_heads, may_embed),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mlp}, {mlp_biases, MLP_BIAS})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, llama, both_ways),
    },
    {0},
};
