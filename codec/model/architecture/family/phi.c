/* Phi. */
#include "codec/model/architecture/family/common.h"

static const struct qfs_rule phi3_layer[] = {
    {"attn_qkv.weight", "self_attn.qkv_proj.weight", "queries + 2 * keys, hidden"},
    {"attn_output.weight", "self_attn.o_proj.weight", "hidden, queries"},
    {"ffn_down.weight", "mlp.down_proj.weight", "hidden, inner"},
    {"ffn_up.weight", "mlp.gate_up_proj.weight", "2 * inner, hidden"},
    {0},
};

const struct qfs_architecture qfs_family_phi[] = {
    {
        .name = "phi3",
        .model_type = "phi3",
        .class_name = "Phi3ForCausalLM",
        .values = VALUES(grouped_heads, fused_qkv),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {phi3_layer})),
        .settings = SETTINGS(tokens, decoder, swiglu, window),
        .rope = ROPE_PARTIAL | ROPE_LONG_ONLY,
    },
    {0},
};
