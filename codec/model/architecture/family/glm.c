/* GLM, and the others that have DeepSeek's router with plain attention. */
#include "codec/model/architecture/family/biased_router.h"

/* For a multimodal RoPE, the converter parts the even and odd rows of those that are turned. */
#define PARTED(heads) "when(has_key(rope.dimension_sections), weave(" heads ", rotated))"
#define GLM_HEAD_NORMS "has(blk.0.attn_q_norm.weight)"

/* The first files of GLM-4 do not say that half of a head is turned. */
static const struct qfs_value half_turned[] = {
    {"rotated", "count(rope.dimension_count, head / 2)"},
    {0},
};

static const struct qfs_value spaced_experts[] = {
    {"expert_step", "count(interleave_moe_layer_step, 1)"},
    {"sparse", "layer >= dense_layers && (layer + 1) % expert_step == 0"},
    {"shares", "sum(has(blk.#.ffn_up_shexp.weight))"},
    REQUIRE("sum(sparse)", "none of its layers has experts"),
    {0},
};

static const struct qfs_rule glm4_layer[] = {
    {"attn_q.weight", "self_attn.q_proj.weight", "queries, hidden", PARTED("heads")},
    {"attn_k.weight", "self_attn.k_proj.weight", "keys, hidden", PARTED("key_heads")},
    {"attn_v.weight", "self_attn.v_proj.weight", "keys, hidden"},
    {"attn_q.bias", "self_attn.q_proj.bias", "queries", PARTED("heads"), ATTENTION_BIAS},
    {"attn_k.bias", "self_attn.k_proj.bias", "keys", PARTED("key_heads"), ATTENTION_BIAS},
    {"attn_v.bias", "self_attn.v_proj.bias", "keys", .when = ATTENTION_BIAS},
    {"attn_output.weight", "self_attn.o_proj.weight", "hidden, queries"},
    {"post_attention_norm.weight", "post_self_attn_layernorm.weight", "hidden"},
    {"post_ffw_norm.weight", "post_mlp_layernorm.weight", "hidden"},
    {"ffn_down.weight", "mlp.down_proj.weight", "hidden, inner"},
    {"ffn_up.weight", "mlp.gate_up_proj.weight", "2 * inner, hidden"},
    {0},
};

static const struct qfs_rule glm4moe_norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden"},
    {"post_attention_norm.weight", "post_attention_layernorm.weight", "hidden"},
    {0},
};

static const struct qfs_rule minimax_layer[] = {
    {"attn_q_norm.weight", "self_attn.q_norm.weight", "queries"},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", "keys"},
    {"exp_probs_b.bias", "block_sparse_moe.e_score_correction_bias", "experts"},
    {0},
};

static const struct qfs_rule ernie_router_bias[] = {
    {"exp_probs_b.bias", "mlp.moe_statics.e_score_correction_bias", "1, experts"},
    {0},
};

static const struct qfs_setting glm4moe[] = {
    {"use_qk_norm", FLAG, GLM_HEAD_NORMS},
    {0},
};

static const struct qfs_setting dots1[] = {
    {"sliding_window", LITERAL, "null"},
    {"max_window_layers", COUNT, "guess(layers)"},
    {0},
};

/* All but the first are for vLLM. */
static const struct qfs_setting minimax_m2[] = {
    {"intermediate_size", COUNT, "expert_inner"},
    {"rotary_dim", COUNT, "rotated"},
    {"scoring_func", WORD, "sigmoid"},
    {"use_qk_norm", LITERAL, "true"},
    {"use_routing_bias", LITERAL, "true"},
    {0},
};

static const struct qfs_setting ernie[] = {
    {"use_bias", FLAG, ATTENTION_BIAS},
    {0},
};

static const struct qfs_setting ernie_moe[] = {
    {"moe_num_experts", COUNT, "experts"},
    {"moe_k", COUNT, "experts_used"},
    {"moe_num_shared_experts", COUNT, "shared_inner / expert_inner"},
    {"moe_layer_start_index", COUNT, "dense_layers"},
    {"moe_layer_end_index", COUNT, "guess(layers - 1)"},
    {"moe_layer_interval", COUNT, "expert_step"},
    {0},
};

const struct qfs_architecture qfs_family_glm[] = {
    {
        .name = "glm4",
        .model_type = "glm4",
        .class_name = "Glm4ForCausalLM",
        .values = VALUES(grouped_heads, half_turned),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {glm4_layer})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "glm4moe",
        .model_type = "glm4_moe",
        .class_name = "Glm4MoeForCausalLM",
        .values = VALUES(grouped_heads, half_turned, dense_first, expert_groups, sigmoid_gating),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({glm4moe_norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {head_norms, GLM_HEAD_NORMS}, DENSE_OR_BIASED_EXPERTS)),
        .settings =
            SETTINGS(tokens, decoder, attention_bias, expert_sizes, grouped_routing, glm4moe),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "dots1",
        .model_type = "dots1",
        .class_name = "Dots1ForCausalLM",
        .values = VALUES(grouped_heads, dense_first, expert_groups, sigmoid_gating),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, DENSE_OR_BIASED_EXPERTS)),
        .settings = SETTINGS(tokens, decoder, attention_bias, expert_sizes, grouped_routing, dots1),
    },
    {
        .name = "minimax-m2",
        .model_type = "minimax_m2",
        .class_name = "MiniMaxM2ForCausalLM",
        .values = VALUES(grouped_heads, sigmoid_gating),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {minimax_layer},
                                                            {mixtral_router}, {mixtral_stacks})),
        .settings = SETTINGS(tokens, decoder, swiglu, local_experts, minimax_m2),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "ernie4_5",
        .model_type = "ernie4_5",
        .class_name = "Ernie4_5ForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {mlp}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mlp_biases, ATTENTION_BIAS})),
        .settings = SETTINGS(tokens, decoder, swiglu, ernie),
    },
    {
        .name = "ernie4_5-moe",
        .model_type = "ernie4_5_moe",
        .class_name = "Ernie4_5_MoeForCausalLM",
        .values = VALUES(grouped_heads, dense_first, spaced_experts),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {mlp, "!sparse"}, {routed_experts, "sparse"},
                                {ernie_router_bias, "sparse"},
                                {joined_shared_experts, "sparse && shares"})),
        .settings = SETTINGS(tokens, decoder, expert_sizes, ernie, ernie_moe),
    },
    {0},
};
