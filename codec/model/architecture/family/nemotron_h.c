/* Nemotron-H, each of whose layers is one of a Mamba-2 mixer, attention, an MLP and experts. */
#include "codec/model/architecture/family/hybrid.h"

/* Given a recent transformers, the converter calls a dense model "nemotron_h_moe" too. */
static const struct qfs_value layer_kinds[] = {
    {"kind", "attends ? 1 : has(blk.#.ffn_up.weight) ? 2 : has(blk.#.ffn_gate_inp.weight) ? 3 : 0"},
    {"latent", "count(moe_latent_size, 0)"},
    {"routed", "latent ? latent : hidden"},
    {"expert_groups", "count(expert_group_count, 1)"},
    REQUIRE("count(expert_gating_func, 2) == 2", "its routers do not use a sigmoid"),
    REQUIRE("count(expert_count, 0) % expert_groups == 0 && "
            "count(expert_group_used_count, 1) <= expert_groups",
            "its groups of experts do not add up"),
    {0},
};

/* Its class never ties the head. */
static const struct qfs_rule own_head[] = {
    {"output.weight", "lm_head.weight", "vocabulary, hidden"},
    {0},
};

static const struct qfs_rule mixer_attention[] = {
    {"attn_q.weight", "mixer.q_proj.weight", "queries, hidden", "unweave(heads)"},
    {"attn_k.weight", "mixer.k_proj.weight", "keys, hidden", "unweave(key_heads)"},
    {"attn_v.weight", "mixer.v_proj.weight", "keys, hidden"},
    {"attn_output.weight", "mixer.o_proj.weight", "hidden, queries"},
    {0},
};

static const struct qfs_rule mixer_mlp[] = {
    {"ffn_down.weight", "mixer.down_proj.weight", "hidden, inner"},
    {"ffn_up.weight", "mixer.up_proj.weight", "inner, hidden"},
    {0},
};

static const struct qfs_rule mixer_experts[] = {
    {"ffn_gate_inp.weight", "mixer.gate.weight", "experts, hidden"},
    {"exp_probs_b.bias", "mixer.gate.e_score_correction_bias", "experts"},
    {"ffn_latent_down.weight", "mixer.fc1_latent_proj.weight", "latent, hidden", .when = "latent"},
    {"ffn_latent_up.weight", "mixer.fc2_latent_proj.weight", "hidden, latent", .when = "latent"},
    {"ffn_down_exps.weight", "mixer.experts.*.down_proj.weight", "experts, routed, expert_inner"},
    {"ffn_up_exps.weight", "mixer.experts.*.up_proj.weight", "experts, expert_inner, routed"},
    {"ffn_down_shexp.weight", "mixer.shared_experts.down_proj.weight", "hidden, shared_inner"},
    {"ffn_up_shexp.weight", "mixer.shared_experts.up_proj.weight", "shared_inner, hidden"},
    {0},
};

static const struct qfs_setting nemotron_h[] = {
    {"hybrid_override_pattern", CHOICE, "kind", .form = LETTERS, .words = "M * - E"},
    {"num_hidden_layers", COUNT, "layers"},
    {"max_position_embeddings", COUNT, "guess(context)"},
    {"hidden_size", COUNT, "hidden"},
    {"num_attention_heads", COUNT, "heads"},
    {"num_key_value_heads", COUNT, "key_heads"},
    {"head_dim", COUNT, "head"},
    {"layer_norm_epsilon", REAL,
     "has_key(attention.layer_norm_epsilon) ? real(attention.layer_norm_epsilon) : "
     "real(attention.layer_norm_rms_epsilon)"},
    {"intermediate_size", COUNT, "inner ? inner : guess(expert_inner)"},
    {"mlp_hidden_act", WORD, "relu2"},
    {"mlp_bias", FLAG, "0"},
    {"attention_bias", FLAG, "0"},
    {"mamba_hidden_act", WORD, "silu"},
    {"mamba_num_heads", COUNT, "mixer_heads"},
    {"mamba_head_dim", COUNT, "mixed / mixer_heads"},
    {"ssm_state_size", COUNT, "state"},
    {"n_groups", COUNT, "groups"},

    {"n_routed_experts", COUNT, "experts", "expert_inner"},
    {"num_experts_per_tok", COUNT, "experts_used", "expert_inner"},
    {"moe_intermediate_size", COUNT, "expert_inner", "expert_inner"},
    {"n_shared_experts", LITERAL, "1", "expert_inner"},
    {"moe_shared_expert_intermediate_size", COUNT, "shared_inner", "expert_inner"},
    {"moe_latent_size", COUNT_OR_NULL, "latent"},
    {"n_group", COUNT, "expert_groups"},
    {"topk_group", COUNT, "count(expert_group_used_count, expert_groups)"},
    {"norm_topk_prob", FLAG, "flag(expert_weights_norm, 0)"},
    {"routed_scaling_factor", REAL, "real(expert_weights_scale, 1)"},
    {0},
};

#define NEMOTRON_H(gguf_name)                                                                      \
    {                                                                                              \
        .name = (gguf_name), .model_type = "nemotron_h", .class_name = "NemotronHForCausalLM",     \
        .values = VALUES(some_attention, grouped_heads, state_space, grouped_states, layer_kinds), \
        .stacks = stacks, .settings = SETTINGS(tokens, mixer_settings, nemotron_h),                \
        .rope = ROPE_NONE,                                                                         \
    }

static const struct qfs_stack stacks[] = {
    OUTER({backbone}, {own_head}),
    BACKBONE_LAYERS({backbone_norm}, {mamba2_mixer, "kind == 0", "mixer."},
                    {mixer_attention, "kind == 1"}, {mixer_mlp, "kind == 2"},
                    {mixer_experts, "kind == 3"}),
    {0},
};

const struct qfs_architecture qfs_family_nemotron_h[] = {
    NEMOTRON_H("nemotron_h"),
    NEMOTRON_H("nemotron_h_moe"),
    {0},
};
