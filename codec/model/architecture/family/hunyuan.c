/* Hunyuan. The converter has worked the "alpha" of its dynamic RoPE into the base. */
#include "codec/model/architecture/family/common.h"

static const struct qfs_rule hunyuan_head_norms[] = {
    {"attn_q_norm.weight", "self_attn.query_layernorm.weight", "head"},
    {"attn_k_norm.weight", "self_attn.key_layernorm.weight", "head"},
    {0},
};

/* Its class has one size for the routed experts and the shared one. */
static const struct qfs_rule hunyuan_experts[] = {
    {"ffn_gate_inp.weight", "mlp.gate.wg.weight", "experts, hidden"},
    {"ffn_down_exps.weight", "mlp.experts.*.down_proj.weight", "experts, hidden, inner"},
    {"ffn_gate_exps.weight", "mlp.experts.*.gate_proj.weight", "experts, inner, hidden"},
    {"ffn_up_exps.weight", "mlp.experts.*.up_proj.weight", "experts, inner, hidden"},
    {"ffn_down_shexp.weight", "mlp.shared_mlp.down_proj.weight", "hidden, inner"},
    {"ffn_gate_shexp.weight", "mlp.shared_mlp.gate_proj.weight", "inner, hidden"},
    {"ffn_up_shexp.weight", "mlp.shared_mlp.up_proj.weight", "inner, hidden"},
    {0},
};

/* The published configs have these, though transformers always does what they say. */
static const struct qfs_setting hunyuan[] = {
    {"use_qk_norm", LITERAL, "true"},
    {"use_cla", LITERAL, "false"},
    {0},
};

static const struct qfs_setting hunyuan_moe[] = {
    {"num_experts", COUNT, "experts"},
    {"moe_topk", COUNT, "experts_used", .form = PER_LAYER},
    {"moe_intermediate_size", COUNT, "inner", .form = PER_LAYER},
    {"num_shared_expert", COUNT, "1", .form = PER_LAYER},
    {"use_mixed_mlp_moe", LITERAL, "true"},
    {"norm_topk_prob", LITERAL, "true"},
    {0},
};

const struct qfs_architecture qfs_family_hunyuan[] = {
    {
        .name = "hunyuan-dense",
        .model_type = "hunyuan_v1_dense",
        .class_name = "HunYuanDenseV1ForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks =
            STACKS(OUTER({embedding}, {head}),
                   LAYERS({norms}, {attention}, {hunyuan_head_norms}, {qkv_biases, ATTENTION_BIAS},
                          {output_bias, ATTENTION_BIAS}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, hunyuan),
    },
    {
        .name = "hunyuan-moe",
        .model_type = "hunyuan_v1_moe",
        .class_name = "HunYuanMoEV1ForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks =
            STACKS(OUTER({embedding}, {head}),
                   LAYERS({norms}, {attention}, {hunyuan_head_norms}, {qkv_biases, ATTENTION_BIAS},
                          {output_bias, ATTENTION_BIAS}, {hunyuan_experts})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, hunyuan, hunyuan_moe),
    },
    {0},
};
