/* Qwen, with attention in every layer. */
#include "codec/model/architecture/family/common.h"

static const struct qfs_rule shared_expert[] = {
    {"ffn_gate_inp_shexp.weight", "mlp.shared_expert_gate.weight", "1, hidden"},
    {"ffn_down_shexp.weight", "mlp.shared_expert.down_proj.weight", "hidden, shared_inner"},
    {"ffn_gate_shexp.weight", "mlp.shared_expert.gate_proj.weight", "shared_inner, hidden"},
    {"ffn_up_shexp.weight", "mlp.shared_expert.up_proj.weight", "shared_inner, hidden"},
    {0},
};

static const struct qfs_setting qwen[] = {
    {"use_sliding_window", LITERAL, "false"},
    {"sliding_window", LITERAL, "null"},
    {"max_window_layers", COUNT, "guess(layers)"},
    {0},
};

static const struct qfs_setting qwen_moe[] = {
    {"intermediate_size", COUNT, "count(feed_forward_length)"},
    {"hidden_act", WORD, "silu"},
    {"num_experts", COUNT, "experts"},
    {"num_experts_per_tok", COUNT, "experts_used"},
    {"moe_intermediate_size", COUNT, "expert_inner"},
    {"decoder_sparse_step", LITERAL, "1"},
    {"mlp_only_layers", LITERAL, "[]"},
    {0},
};

/* Only Ollama's converter writes "norm_top_k_prob". */
static const struct qfs_setting qwen2moe[] = {
    {"shared_expert_intermediate_size", COUNT, "shared_inner"},
    {"qkv_bias", FLAG, ATTENTION_BIAS},
    {"norm_topk_prob", FLAG, "flag(norm_top_k_prob, 0)"},
    {0},
};

static const struct qfs_setting qwen3moe[] = {
    {"norm_topk_prob", FLAG, "flag(norm_top_k_prob, 1)"},
    {0},
};

const struct qfs_architecture qfs_family_qwen[] = {
    {
        .name = "qwen2",
        .model_type = "qwen2",
        .class_name = "Qwen2ForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks =
            STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {qkv_biases}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, qwen),
    },
    {
        .name = "qwen3",
        .model_type = "qwen3",
        .class_name = "Qwen3ForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, qwen, attention_bias),
    },
    {
        .name = "qwen2moe",
        .model_type = "qwen2_moe",
        .class_name = "Qwen2MoeForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {routed_experts}, {shared_expert})),
        .settings = SETTINGS(tokens, decoder, qwen, qwen_moe, qwen2moe),
    },
    {
        .name = "qwen3moe",
        .model_type = "qwen3_moe",
        .class_name = "Qwen3MoeForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {routed_experts})),
        .settings = SETTINGS(tokens, decoder, qwen, attention_bias, qwen_moe, qwen3moe),
    },
    {0},
};
