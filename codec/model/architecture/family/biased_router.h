/* DeepSeek's mixture of experts, which others have taken over. */
#pragma once

#include "codec/model/architecture/family/common.h"

#define ROUTER_BIAS "has(blk.#.exp_probs_b.bias)"

static const struct qfs_value dense_first[] = {
    {"dense_layers", "count(leading_dense_block_count, 0)"},
    {"sparse", "layer >= dense_layers"},
    {0},
};

static const struct qfs_value expert_groups[] = {
    {"groups", "count(expert_group_count, 1)"},
    {"groups_used", "count(expert_group_used_count, groups)"},
    REQUIRE("dense_layers < layers", "none of its layers has experts"),
    REQUIRE("experts % groups == 0 && groups_used <= groups && "
            "experts_used <= groups_used * experts / groups",
            "its groups of experts do not fit its numbers of experts"),
    {0},
};

static const struct qfs_value sigmoid_gating[] = {
    REQUIRE("count(expert_gating_func, 2) == 2",
            "its \"*.expert_gating_func\" is not the sigmoid that its class has"),
    {0},
};

static const struct qfs_rule gate_bias[] = {
    {"exp_probs_b.bias", "mlp.gate.e_score_correction_bias", "experts"},
    {0},
};

/* They are joined into one. */
static const struct qfs_rule joined_shared_experts[] = {
    {"ffn_down_shexp.weight", "mlp.shared_experts.down_proj.weight", "hidden, shared_inner"},
    {"ffn_gate_shexp.weight", "mlp.shared_experts.gate_proj.weight", "shared_inner, hidden"},
    {"ffn_up_shexp.weight", "mlp.shared_experts.up_proj.weight", "shared_inner, hidden"},
    {0},
};

/* clang-format off */
#define DENSE_OR_EXPERTS {mlp, "!sparse"}, {routed_experts, "sparse"}, {joined_shared_experts, "sparse"}
#define DENSE_OR_BIASED_EXPERTS DENSE_OR_EXPERTS, {gate_bias, "sparse"}
/* clang-format on */

static const struct qfs_setting expert_sizes[] = {
    {"intermediate_size", COUNT, "inner ? inner : count(feed_forward_length, expert_inner)"},
    {"moe_intermediate_size", COUNT, "expert_inner"},
    {"hidden_act", WORD, "silu"},
    {"num_nextn_predict_layers", LITERAL, "0"},
    {0},
};

/* The last three are for vLLM. */
static const struct qfs_setting grouped_routing[] = {
    {"first_k_dense_replace", COUNT, "dense_layers"},
    {"n_routed_experts", COUNT, "experts"},
    {"n_shared_experts", COUNT, "shared_inner / expert_inner"},
    {"num_experts_per_tok", COUNT, "experts_used"},
    {"n_group", COUNT, "count(expert_group_count, groups)"},
    {"topk_group", COUNT, "count(expert_group_used_count, groups_used)"},
    {"routed_scaling_factor", REAL, "real(expert_weights_scale, 1)"},
    {"norm_topk_prob", FLAG, "flag(expert_weights_norm, 0)"},
    {"topk_method", WORD, "noaux_tc"},
    {"scoring_func", WORD, "sigmoid"},
    {"moe_layer_freq", LITERAL, "1"},
    {0},
};
