/* Mamba and Mamba-2, and Jamba, Bamba and Falcon-H1, which add attention and MLPs to them. */
#include "codec/model/architecture/family/hybrid.h"

/* Jamba's config can only say "every so many layers". */
static const struct qfs_value jamba_layers[] = {
    {"first_attention", "first(attends)"},
    {"second_attention", "first(attends && layer > first_attention)"},
    {"attention_period",
     "second_attention < layers ? second_attention - first_attention : layers + 1"},
    {"routes", "has(blk.#.ffn_gate_inp.weight)"},
    {"first_router", "first(routes)"},
    {"second_router", "first(routes && layer > first_router)"},
    {"router_period", "second_router < layers ? second_router - first_router : layers + 1"},
    REQUIRE("all(attends == (layer % attention_period == first_attention))",
            "its layers with attention are not evenly spaced"),
    REQUIRE("all(routes == (layer % router_period == first_router))",
            "its layers with experts are not evenly spaced"),
    REQUIRE("!sum(routes) || experts > 1", "it has routers and only one expert"),
    {0},
};

/* The converter says that a whole head is turned unless the config has "attn_rotary_emb". */
static const struct qfs_value bamba_rope[] = {
    {"rotated", "head / 2"},
    REQUIRE("flag(rope.scaling.finetuned, 1) && (count(rope.dimension_count, head) == head || "
            "count(rope.dimension_count) == rotated)",
            "its RoPE does not turn half of each head, as Bamba's does"),
    {0},
};

static const struct qfs_value falcon_h1_options[] = {
    {"has_attention_bias", ATTENTION_BIAS},
    {"has_mixer_norm", "has(blk.0.ssm_norm.weight)"},
    {"has_output_bias", "has(blk.0.ssm_out.bias)"},
    {0},
};

static const struct qfs_rule outer[] = {
    {"token_embd.weight", "model.embed_tokens.weight", "vocabulary, hidden"},
    {"output_norm.weight", "model.final_layernorm.weight", "hidden"},
    {0},
};

#define BARE_NORM "has(blk.#.ffn_norm)"

static const struct qfs_rule layer_norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden"},
    {"ffn_norm.weight", "pre_ff_layernorm.weight", "hidden", .when = "!" BARE_NORM},
    {0},
};

/* llama.cpp takes Falcon-H1's only without the suffix. */
static const struct qfs_rule bare_norm[] = {
    {"ffn_norm", "pre_ff_layernorm.weight", "hidden", .when = BARE_NORM},
    {0},
};

static const struct qfs_rule feed_forward[] = {
    {"ffn_down.weight", "feed_forward.down_proj.weight", "hidden, inner"},
    {"ffn_gate.weight", "feed_forward.gate_proj.weight", "inner, hidden"},
    {"ffn_up.weight", "feed_forward.up_proj.weight", "inner, hidden"},
    {0},
};

static const struct qfs_rule feed_forward_biases[] = {
    {"ffn_down.bias", "feed_forward.down_proj.bias", "hidden"},
    {"ffn_gate.bias", "feed_forward.gate_proj.bias", "inner"},
    {"ffn_up.bias", "feed_forward.up_proj.bias", "inner"},
    {0},
};

static const struct qfs_rule jamba_norms[] = {
    {"ssm_dt_norm.weight", "mamba.dt_layernorm.weight", "step_rank"},
    {"ssm_b_norm.weight", "mamba.b_layernorm.weight", "state"},
    {"ssm_c_norm.weight", "mamba.c_layernorm.weight", "state"},
    {0},
};

static const struct qfs_rule jamba_experts[] = {
    {"ffn_gate_inp.weight", "feed_forward.router.weight", "experts, hidden"},
    {"ffn_down_exps.weight", "feed_forward.experts.*.down_proj.weight", "experts, hidden, inner"},
    {"ffn_gate_exps.weight", "feed_forward.experts.*.gate_proj.weight", "experts, inner, hidden"},
    {"ffn_up_exps.weight", "feed_forward.experts.*.up_proj.weight", "experts, inner, hidden"},
    {0},
};

static const struct qfs_setting only_mixers[] = {
    {"num_hidden_layers", COUNT, "layers"},
    {"hidden_size", COUNT, "hidden"},
    {"state_size", COUNT, "state"},
    {"layer_norm_epsilon", REAL, "real(attention.layer_norm_rms_epsilon)"},
    {"hidden_act", WORD, "silu"},
    {0},
};

/* The published FalconMamba has an "expand" that its "intermediate_size" overrules. */
static const struct qfs_setting mamba[] = {
    {"intermediate_size", COUNT, "mixed"},
    {"expand", COUNT, "guess(mixed / hidden)"},
    {"time_step_rank", COUNT, "step_rank"},
    {0},
};

static const struct qfs_setting falcon_mamba[] = {
    {"mixer_rms_eps", REAL, "guess(1e-6)", "flag(ssm.dt_b_c_rms, 0)"},
    {0},
};

static const struct qfs_setting mamba2[] = {
    {"expand", COUNT, "mixed / hidden"},
    {"num_heads", COUNT, "mixer_heads"},
    {"head_dim", COUNT, "mixed / mixer_heads"},
    {"n_groups", COUNT, "groups"},
    {0},
};

static const struct qfs_setting jamba[] = {
    {"mamba_dt_rank", COUNT, "step_rank"},
    {"num_experts", COUNT, "count(expert_count, 1)"},
    {"num_experts_per_tok", COUNT, "count(expert_used_count, 1)"},
    {"attn_layer_offset", COUNT, "first_attention < layers ? first_attention : guess(layers)"},
    {"attn_layer_period", COUNT,
     "second_attention < layers ? attention_period : guess(attention_period)"},
    {"expert_layer_offset", COUNT, "first_router < layers ? first_router : guess(layers)"},
    {"expert_layer_period", COUNT, "second_router < layers ? router_period : guess(router_period)"},
    {0},
};

static const struct qfs_setting bamba[] = {
    {"attn_layer_indices", COUNT, "attends", .form = LAYERS_WHERE},
    {"mlp_bias", FLAG, MLP_BIAS},
    {0},
};

/* The converter has multiplied the weights by the multipliers, so no config may do so again. */
static const struct qfs_setting falcon_h1[] = {
    {"mamba_d_ssm", COUNT, "mixed"},
    {"mamba_rms_norm", FLAG, "has_mixer_norm"},
    {"mamba_norm_before_gate", LITERAL, "false"},
    {"projectors_bias", FLAG, "has_output_bias"},
    {"mlp_bias", FLAG, MLP_BIAS},
    {"attention_in_multiplier", REAL, "1"},
    {"attention_out_multiplier", REAL, "1"},
    {"embedding_multiplier", REAL, "1"},
    {"key_multiplier", REAL, "1"},
    {"lm_head_multiplier", REAL, "1"},
    {"mlp_multipliers", REAL, "1, 1", .form = LIST},
    {"ssm_in_multiplier", REAL, "1"},
    {"ssm_multipliers", REAL, "1, 1, 1, 1, 1", .form = LIST},
    {"ssm_out_multiplier", REAL, "1"},
    {0},
};

static const struct qfs_stack mamba_stacks[] = {
    OUTER({backbone}, {head}),
    BACKBONE_LAYERS({backbone_norm}, {mamba_mixer, .under = "mixer."}),
    {0},
};

const struct qfs_architecture qfs_family_mamba[] = {
    {
        .name = "mamba",
        .when = "flag(ssm.dt_b_c_rms, 0)",
        .model_type = "falcon_mamba",
        .class_name = "FalconMambaForCausalLM",
        .values = VALUES(state_space),
        .stacks = mamba_stacks,
        .settings = SETTINGS(tokens, only_mixers, mixer_settings, mamba, falcon_mamba),
        .rope = ROPE_NONE,
    },
    {
        .name = "mamba",
        .model_type = "mamba",
        .class_name = "MambaForCausalLM",
        .values = VALUES(state_space),
        .stacks = mamba_stacks,
        .settings = SETTINGS(tokens, only_mixers, mixer_settings, mamba),
        .rope = ROPE_NONE,
    },
    {
        .name = "mamba2",
        .model_type = "mamba2",
        .class_name = "Mamba2ForCausalLM",
        .values = VALUES(state_space, grouped_states),
        .stacks = STACKS(OUTER({backbone}, {head}),
                         BACKBONE_LAYERS({backbone_norm}, {mamba2_mixer, .under = "mixer."})),
        .settings = SETTINGS(tokens, only_mixers, mixer_settings, mamba2),
        .rope = ROPE_NONE,
    },
    {
        .name = "jamba",
        .model_type = "jamba",
        .class_name = "JambaForCausalLM",
        .values = VALUES(some_attention, grouped_heads, state_space, jamba_layers),
        .stacks = STACKS(OUTER({outer}, {head}),
                         LAYERS({layer_norms}, {attention, "attends"},
                                {mamba_mixer, "!attends", "mamba."}, {jamba_norms, "!attends"},
                                {feed_forward, "!routes"}, {jamba_experts, "routes"})),
        .settings =
            SETTINGS(tokens, decoder, swiglu, prefixed_mixer_settings, prefixed_expansion, jamba),
        .rope = ROPE_NONE,
    },
    {
        .name = "granitehybrid",
        .when = "!has_key(expert_shared_feed_forward_length)",
        .model_type = "bamba",
        .class_name = "BambaForCausalLM",
        .values = VALUES(some_attention, grouped_heads, woven_heads, state_space, grouped_states,
                         bamba_rope),
        .stacks =
            STACKS(OUTER({outer}, {head}), LAYERS({layer_norms}, {attention, "attends"},
                                                  {qkv_biases, "attends && has_attention_bias"},
                                                  {output_bias, "attends && has_attention_bias"},
                                                  {mamba2_mixer, "!attends", "mamba."},
                                                  {feed_forward}, {feed_forward_biases, MLP_BIAS})),
        .settings = SETTINGS(tokens, decoder, swiglu, prefixed_mixer_settings, prefixed_mixer_heads,
                             prefixed_expansion, bamba),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "falcon-h1",
        .model_type = "falcon_h1",
        .class_name = "FalconH1ForCausalLM",
        .values = VALUES(grouped_heads, state_space, grouped_states, falcon_h1_options),
        .stacks =
            STACKS(OUTER({outer}, {head}),
                   LAYERS({bare_norm}, {layer_norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                          {output_bias, ATTENTION_BIAS}, {mamba2_mixer, .under = "mamba."},
                          {feed_forward}, {feed_forward_biases, MLP_BIAS})),
        .settings = SETTINGS(tokens, decoder, swiglu, prefixed_mixer_settings, prefixed_mixer_heads,
                             falcon_h1),
    },
    {0},
};
