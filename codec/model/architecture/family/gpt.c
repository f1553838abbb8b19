/* OpenAI's models. */
#include "codec/model/architecture/family/common.h"

static const struct qfs_value gpt_oss_values[] = {
    {"usual_window_period", "2"},
    {"usual_window", "128"},
    {0},
};

static const struct qfs_rule gpt_oss_layer[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden"},
    {"post_attention_norm.weight", "post_attention_layernorm.weight", "hidden"},
    {"attn_sinks.weight", "self_attn.sinks", "heads"},
    {"ffn_gate_inp.weight", "mlp.router.weight", "experts, hidden"},
    {"ffn_gate_inp.bias", "mlp.router.bias", "experts"},
    {"ffn_down_exps.weight", "mlp.experts.down_proj", "experts, hidden, expert_inner", "transpose"},
    {"ffn_down_exps.bias", "mlp.experts.down_proj_bias", "experts, hidden"},
    {0},
};

static const struct qfs_rule gpt_oss_gate_and_up[] = {
    {"ffn_gate_exps.weight", "mlp.experts.gate_up_proj", "experts, expert_inner, hidden",
     "transpose"},
    {"ffn_up_exps.weight", "mlp.experts.gate_up_proj", "experts, expert_inner, hidden",
     "transpose, interleave"},
    {"ffn_gate_exps.bias", "mlp.experts.gate_up_proj_bias", "experts, expert_inner"},
    {"ffn_up_exps.bias", "mlp.experts.gate_up_proj_bias", "experts, expert_inner", "interleave"},
    {0},
};

/* Ollama's first files leave the rows of gate and up alternating. */
static const struct qfs_rule gpt_oss_fused_gate_up[] = {
    {"ffn_gate_up_exps.weight", "mlp.experts.gate_up_proj", "experts, 2 * expert_inner, hidden",
     "transpose"},
    {"ffn_gate_up_exps.bias", "mlp.experts.gate_up_proj_bias", "experts, 2 * expert_inner"},
    {0},
};

static const struct qfs_rule gpt2_embedding[] = {
    {"token_embd.weight", "transformer.wte.weight", "vocabulary, hidden"},
    {"position_embd.weight", "transformer.wpe.weight", "context, hidden"},
    {"output_norm.weight", "transformer.ln_f.weight", "hidden"},
    {"output_norm.bias", "transformer.ln_f.bias", "hidden"},
    {0},
};

static const struct qfs_rule gpt2_layer[] = {
    {"attn_norm.weight", "ln_1.weight", "hidden"},
    {"attn_norm.bias", "ln_1.bias", "hidden"},
    {"attn_qkv.weight", "attn.c_attn.weight", "queries + 2 * keys, hidden", "transpose"},
    {"attn_qkv.bias", "attn.c_attn.bias", "queries + 2 * keys"},
    {"attn_output.weight", "attn.c_proj.weight", "hidden, hidden", "transpose"},
    {"attn_output.bias", "attn.c_proj.bias", "hidden"},
    {"ffn_norm.weight", "ln_2.weight", "hidden"},
    {"ffn_norm.bias", "ln_2.bias", "hidden"},
    {"ffn_up.weight", "mlp.c_fc.weight", "inner, hidden", "transpose"},
    {"ffn_up.bias", "mlp.c_fc.bias", "inner"},
    {"ffn_down.weight", "mlp.c_proj.weight", "hidden, inner", "transpose"},
    {"ffn_down.bias", "mlp.c_proj.bias", "hidden"},
    {0},
};

static const struct qfs_setting gpt_oss[] = {
    {"intermediate_size", COUNT, "expert_inner"},
    {"swiglu_limit", REAL, "real(swiglu_clamp_exp, 7)"},
    {0},
};

static const struct qfs_setting gpt2[] = {
    {"n_layer", COUNT, "layers"},
    {"n_positions", COUNT, "context"},
    {"n_ctx", COUNT, "guess(context)"}, /* its older name, which llama.cpp's converter reads */
    {"n_embd", COUNT, "hidden"},
    {"n_head", COUNT, "heads"},
    {"n_inner", COUNT, "inner"},
    {"layer_norm_epsilon", REAL, "real(attention.layer_norm_epsilon)"},
    {"activation_function", WORD, "gelu_new"},
    {"scale_attn_weights", LITERAL, "true"},
    {"scale_attn_by_inverse_layer_idx", LITERAL, "false"},
    {0},
};

const struct qfs_architecture qfs_family_gpt[] = {
    {
        .name = "gpt-oss",
        .ollama_name = "gptoss",
        .model_type = "gpt_oss",
        .class_name = "GptOssForCausalLM",
        .values = VALUES(grouped_heads, gpt_oss_values),
        .stacks =
            STACKS(OUTER({embedding}, {head}),
                   LAYERS({attention}, {qkv_biases, ATTENTION_BIAS}, {output_bias, ATTENTION_BIAS},
                          {gpt_oss_layer}, {gpt_oss_gate_and_up, "!" FUSED_EXPERTS},
                          {gpt_oss_fused_gate_up, FUSED_EXPERTS})),
        .settings =
            SETTINGS(tokens, decoder, swiglu, attention_bias, some_windows, local_experts, gpt_oss),
        .rope = ROPE_UNTRUNCATED | ROPE_ALWAYS_TYPED,
    },
    {
        .name = "gpt2",
        .model_type = "gpt2",
        .class_name = "GPT2LMHeadModel",
        .values = VALUES(fused_qkv),
        .stacks = STACKS(OUTER({gpt2_embedding}, {head}),
                         STACK("blk.#.", "transformer.h.#.", "layers", {gpt2_layer})),
        .settings = SETTINGS(tokens, gpt2),
        .rope = ROPE_NONE,
    },
    {0},
};
