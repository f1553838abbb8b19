/* Granite: Llama with four multipliers, then with experts, then with Mamba-2 in most layers. */
#include "codec/model/architecture/family/hybrid.h"

#define ROUTED "has(blk.0.ffn_gate_inp.weight)"

/* In Granite's files, this key says whether there is RoPE. */
#define HAS_ROPE "flag(rope.scaling.finetuned, 1)"

static const struct qfs_value always_rope[] = {
    REQUIRE(HAS_ROPE, "its \"*.rope.scaling.finetuned\" says that it has no RoPE"),
    {0},
};

static const struct qfs_rule stacked_experts[] = {
    {"ffn_gate_inp.weight", "block_sparse_moe.router.layer.weight", "experts, hidden"},
    {"ffn_down_exps.weight", "block_sparse_moe.output_linear.weight", "experts, hidden, inner"},
    {"ffn_gate_exps.weight", "block_sparse_moe.input_linear.weight", "experts, inner, hidden"},
    {"ffn_up_exps.weight", "block_sparse_moe.input_linear.weight", "experts, inner, hidden",
     "append_to_each"},
    {0},
};

static const struct qfs_rule shared_mlp[] = {
    {"ffn_down_shexp.weight", "shared_mlp.output_linear.weight", "hidden, shared_inner"},
    {"ffn_gate_shexp.weight", "shared_mlp.input_linear.weight", "shared_inner, hidden"},
    {"ffn_up_shexp.weight", "shared_mlp.input_linear.weight", "shared_inner, hidden", "append"},
    {0},
};

static const struct qfs_rule shared_mlp_alone[] = {
    {"ffn_down.weight", "shared_mlp.output_linear.weight", "hidden, shared_inner"},
    {"ffn_gate.weight", "shared_mlp.input_linear.weight", "shared_inner, hidden"},
    {"ffn_up.weight", "shared_mlp.input_linear.weight", "shared_inner, hidden", "append"},
    {0},
};

static const struct qfs_setting multipliers[] = {
    {"attention_multiplier", REAL, "real(attention.scale, 1 / sqrt(head))"},
    {"embedding_multiplier", REAL, "real(embedding_scale, 1)"},
    {"residual_multiplier", REAL, "real(residual_scale, 1)"},
    {"logits_scaling", REAL, "real(logit_scale, 1)"},
    {0},
};

static const struct qfs_setting dense[] = {
    {"mlp_bias", FLAG, MLP_BIAS},
    {0},
};

static const struct qfs_setting shared[] = {
    {"shared_intermediate_size", COUNT, "shared_inner"},
    {0},
};

/* The kinds of layers are spelt as in transformers 4. */
static const struct qfs_setting hybrid[] = {
    {"position_embedding_type", CHOICE, HAS_ROPE, .words = "nope rope"},
    {"layer_types", CHOICE, "attends", .form = PER_LAYER, .words = "mamba attention"},
    {"intermediate_size", COUNT, "count(feed_forward_length, shared_inner)", "!" ROUTED},
    {"num_local_experts", COUNT, ROUTED " ? experts : 0"},
    {"num_experts_per_tok", COUNT, ROUTED " ? experts_used : guess(0)"},
    {0},
};

static const struct qfs_stack hybrid_stacks[] = {
    OUTER({embedding}, {head}),
    LAYERS({norms}, {attention, "attends"}, {qkv_biases, "attends && has_attention_bias"},
           {output_bias, "attends && has_attention_bias"}, {mamba2_mixer, "!attends", "mamba."},
           {stacked_experts, ROUTED}, {shared_mlp, ROUTED}, {shared_mlp_alone, "!" ROUTED}),
    {0},
};

#define HYBRID(gguf_name, condition)                                                               \
    {                                                                                              \
        .name = (gguf_name), .when = (condition), .model_type = "granitemoehybrid",                \
        .class_name = "GraniteMoeHybridForCausalLM",                                               \
        .values = VALUES(some_attention, grouped_heads, woven_heads, state_space, grouped_states), \
        .stacks = hybrid_stacks,                                                                   \
        .settings =                                                                                \
            SETTINGS(tokens, decoder, swiglu, multipliers, shared, prefixed_mixer_settings,        \
                     prefixed_mixer_heads, prefixed_expansion, hybrid),                            \
    }

const struct qfs_architecture qfs_family_granite[] = {
    /* Without that key it is Bamba. With attention in every layer, it has one of the other names.
     */
    HYBRID("granitehybrid", "has_key(expert_shared_feed_forward_length)"),
    HYBRID("granite", "has_key(ssm.conv_kernel)"),
    HYBRID("granitemoe", "has_key(ssm.conv_kernel)"),
    {
        .name = "granite",
        .model_type = "granite",
        .class_name = "GraniteForCausalLM",
        .values = VALUES(grouped_heads, woven_heads, always_rope),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mlp}, {mlp_biases, MLP_BIAS})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, multipliers, dense),
    },
    {
        .name = "granitemoe",
        .when = "has(blk.0.ffn_up_shexp.weight)",
        .model_type = "granitemoeshared",
        .class_name = "GraniteMoeSharedForCausalLM",
        .values = VALUES(grouped_heads, woven_heads, always_rope),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {stacked_experts}, {shared_mlp})),
        .settings =
            SETTINGS(tokens, decoder, swiglu, attention_bias, multipliers, local_experts, shared),
    },
    {
        .name = "granitemoe",
        .model_type = "granitemoe",
        .class_name = "GraniteMoeForCausalLM",
        .values = VALUES(grouped_heads, woven_heads, always_rope),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {stacked_experts})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, multipliers, local_experts),
    },
    {0},
};
