/* LFM2, which has a short gated convolution in the layers without attention. */
#include "codec/model/architecture/family/hybrid.h"

static const struct qfs_value convolutions[] = {
    {"kernel", "count(shortconv.l_cache)"},
    {0},
};

static const struct qfs_value routing[] = {
    {"dense_layers", "count(leading_dense_block_count, 0)"},
    {"has_expert_bias", "sum(has(blk.#.exp_probs_b.bias))"},
    REQUIRE("count(expert_gating_func) == 2", "its routers do not use a sigmoid"),
    {0},
};

/* In spite of both its names, this norm is the last. */
static const struct qfs_rule outer[] = {
    {"token_embd.weight", "model.embed_tokens.weight", "vocabulary, hidden"},
    {"token_embd_norm.weight", "model.embedding_norm.weight", "hidden"},
    {0},
};

static const struct qfs_rule layer_norms[] = {
    {"attn_norm.weight", "operator_norm.weight", "hidden"},
    {"ffn_norm.weight", "ffn_norm.weight", "hidden"},
    {0},
};

static const struct qfs_rule normed_attention[] = {
    {"attn_q.weight", "self_attn.q_proj.weight", "queries, hidden"},
    {"attn_k.weight", "self_attn.k_proj.weight", "keys, hidden"},
    {"attn_v.weight", "self_attn.v_proj.weight", "keys, hidden"},
    {"attn_output.weight", "self_attn.out_proj.weight", "hidden, queries"},
    {"attn_q_norm.weight", "self_attn.q_layernorm.weight", "head"},
    {"attn_k_norm.weight", "self_attn.k_layernorm.weight", "head"},
    {0},
};

static const struct qfs_rule convolution[] = {
    {"shortconv.in_proj.weight", "conv.in_proj.weight", "3 * hidden, hidden"},
    {"shortconv.conv.weight", "conv.conv.weight", "hidden, kernel", "reshape(hidden, 1, kernel)"},
    {"shortconv.out_proj.weight", "conv.out_proj.weight", "hidden, hidden"},
    {0},
};

static const struct qfs_rule feed_forward[] = {
    {"ffn_down.weight", "feed_forward.w2.weight", "hidden, inner"},
    {"ffn_gate.weight", "feed_forward.w1.weight", "inner, hidden"},
    {"ffn_up.weight", "feed_forward.w3.weight", "inner, hidden"},
    {0},
};

static const struct qfs_rule feed_forward_experts[] = {
    {"ffn_gate_inp.weight", "feed_forward.gate.weight", "experts, hidden"},
    {"exp_probs_b.bias", "feed_forward.expert_bias", "experts", .when = "has_expert_bias"},
    {"ffn_down_exps.weight", "feed_forward.experts.*.w2.weight", "experts, hidden, expert_inner"},
    {"ffn_gate_exps.weight", "feed_forward.experts.*.w1.weight", "experts, expert_inner, hidden"},
    {"ffn_up_exps.weight", "feed_forward.experts.*.w3.weight", "experts, expert_inner, hidden"},
    {0},
};

static const struct qfs_setting lfm2[] = {
    {"rms_norm_eps", LITERAL, NULL},
    {"norm_eps", REAL, "real(attention.layer_norm_rms_epsilon)"},
    {"layer_types", CHOICE, "attends", .form = PER_LAYER, .words = "conv full_attention"},
    {"conv_L_cache", COUNT, "kernel"},
    {"conv_bias", FLAG, "0"},
    {0},
};

/* The published configs also have the names of their own code, which other clients read. */
static const struct qfs_setting dense[] = {
    {"intermediate_size", COUNT, "inner"},   {"block_ff_dim", COUNT, "inner"},
    {"block_auto_adjust_ff_dim", FLAG, "0"}, {"block_dim", COUNT, "hidden"},
    {"conv_dim", COUNT, "hidden"},           {0},
};

static const struct qfs_setting routed[] = {
    {"intermediate_size", COUNT, "inner ? inner : count(feed_forward_length)"},
    {"moe_intermediate_size", COUNT, "expert_inner"},
    {"num_dense_layers", COUNT, "dense_layers"},
    {"num_experts", COUNT, "experts"},
    {"num_experts_per_tok", COUNT, "experts_used"},
    {"use_expert_bias", FLAG, "has_expert_bias"},
    {"norm_topk_prob", FLAG, "flag(expert_weights_norm, 1)"},
    {"routed_scaling_factor", REAL, "real(expert_weights_scale, 1)"},
    {0},
};

const struct qfs_architecture qfs_family_lfm2[] = {
    {
        .name = "lfm2",
        .model_type = "lfm2",
        .class_name = "Lfm2ForCausalLM",
        .values = VALUES(some_attention, grouped_heads, convolutions),
        .stacks =
            STACKS(OUTER({outer}, {head}), LAYERS({layer_norms}, {normed_attention, "attends"},
                                                  {convolution, "!attends"}, {feed_forward})),
        .settings = SETTINGS(tokens, decoder, lfm2, dense),
    },
    {
        .name = "lfm2moe",
        .model_type = "lfm2_moe",
        .class_name = "Lfm2MoeForCausalLM",
        .values = VALUES(some_attention, grouped_heads, convolutions, routing),
        .stacks = STACKS(OUTER({outer}, {head}),
                         LAYERS({layer_norms}, {normed_attention, "attends"},
                                {convolution, "!attends"}, {feed_forward, "layer < dense_layers"},
                                {feed_forward_experts, "layer >= dense_layers"})),
        .settings = SETTINGS(tokens, decoder, lfm2, routed),
    },
    {0},
};
