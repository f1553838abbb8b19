/* Llama 4's text model and SmolLM3, in which every fourth layer has no RoPE. */
#include "codec/model/architecture/family/common.h"

#define ROUTED "has(blk.#.ffn_gate_inp.weight)"

static const struct qfs_value smollm3_values[] = {
    {"turns", "(layer + 1) % 4 != 0"},
    {0},
};

/* A window of 0 marks MobileLLM, all of whose layers have RoPE and see the whole context. */
static const struct qfs_value llama4_values[] = {
    {"chunk", "number(attention.sliding_window, 8192)"},
    {"turns", "!chunk || (layer + 1) % 4 != 0"},
    {"experts", "count(expert_count, 0)"},
    {"experts_used", "count(expert_used_count, 0)"},
    {"step", "count(interleave_moe_layer_step, 0)"},
    REQUIRE("all(" ROUTED " == (experts && step && (layer + 1) % step == 0))",
            "its \"*.interleave_moe_layer_step\" does not give the layers that have experts"),
    REQUIRE("!experts || experts_used", "its \"*.expert_used_count\" is missing or 0"),
    {0},
};

static const struct qfs_rule llama4_mlp[] = {
    {"ffn_down.weight", "down_proj.weight", "hidden, inner"},
    {"ffn_gate.weight", "gate_proj.weight", "inner, hidden"},
    {"ffn_up.weight", "up_proj.weight", "inner, hidden"},
    {0},
};

static const struct qfs_rule llama4_experts[] = {
    {"ffn_gate_inp.weight", "router.weight", "experts, hidden"},
    {"ffn_down_exps.weight", "experts.down_proj", "experts, hidden, expert_inner", "transpose"},
    {"ffn_gate_exps.weight", "experts.gate_up_proj", "experts, expert_inner, hidden",
     .when = "!" FUSED_EXPERTS},
    {"ffn_up_exps.weight", "experts.gate_up_proj", "experts, expert_inner, hidden",
     "append_to_each, transpose", "!" FUSED_EXPERTS},
    {"ffn_gate_up_exps.weight", "experts.gate_up_proj", "experts, 2 * expert_inner, hidden",
     "transpose", FUSED_EXPERTS},
    {"ffn_down_shexp.weight", "shared_expert.down_proj.weight", "hidden, expert_inner"},
    {"ffn_gate_shexp.weight", "shared_expert.gate_proj.weight", "expert_inner, hidden"},
    {"ffn_up_shexp.weight", "shared_expert.up_proj.weight", "expert_inner, hidden"},
    {0},
};

/* Despite its name, the list has a 1 for each layer with RoPE. */
static const struct qfs_setting rope_layers[] = {
    {"no_rope_layers", COUNT, "guess(turns)", .form = PER_LAYER},
    {0},
};

static const struct qfs_setting smollm3[] = {
    {"mlp_bias", FLAG, MLP_BIAS},
    {"use_sliding_window", LITERAL, "false"},
    {"sliding_window", LITERAL, "null"},
    {0},
};

/* llama.cpp knows Maverick, which does not normalise queries and keys, by its 128 experts. */
static const struct qfs_setting llama4[] = {
    {"hidden_act", WORD, "silu"},
    {"intermediate_size", COUNT,
     "expert_inner ? expert_inner : count(expert_feed_forward_length, inner)"},
    {"intermediate_size_mlp", COUNT, "inner ? inner : count(feed_forward_length, expert_inner)"},
    {"interleave_moe_layer_step", COUNT, "step"},
    {"moe_layers", COUNT, ROUTED, .form = LAYERS_WHERE},
    {"use_qk_norm", FLAG, "guess(experts != 128)"},
    {"attention_chunk_size", COUNT, "guess(chunk ? chunk : context)"},
    {"layer_types", CHOICE, "guess(chunk && turns)", .form = PER_LAYER,
     .words = "full_attention chunked_attention"},
    {"attn_temperature_tuning", FLAG, "guess(chunk)"},
    {"floor_scale", LITERAL, "8192"},
    {"attn_scale", LITERAL, "0.1"},
    {0},
};

const struct qfs_architecture qfs_family_llama4[] = {
    {
        .name = "llama4",
        .model_type = "llama4_text",
        .class_name = "Llama4ForCausalLM",
        .values = VALUES(grouped_heads, llama4_values),
        .stacks =
            STACKS(OUTER({embedding}, {head}),
                   LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                          {output_bias, ATTENTION_BIAS}, {llama4_mlp, "!" ROUTED, "feed_forward."},
                          {llama4_experts, ROUTED, "feed_forward."})),
        .settings = SETTINGS(tokens, decoder, attention_bias, local_experts, rope_layers, llama4),
    },
    {
        .name = "smollm3",
        .model_type = "smollm3",
        .class_name = "SmolLM3ForCausalLM",
        .values = VALUES(grouped_heads, woven_heads, smollm3_values),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mlp}, {mlp_biases, MLP_BIAS})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, rope_layers, smollm3),
    },
    {0},
};
