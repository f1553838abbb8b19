/* The groups of tensors that table.c builds architectures from. Only it includes this. */
#pragma once

#include "codec/model/architecture/rows.h"

static const struct qfs_rule embedding[] = {
    {"token_embd.weight", "model.embed_tokens.weight", {VOCABULARY, HIDDEN}},
    {"output_norm.weight", "model.norm.weight", {HIDDEN}, NORM},
    {0},
};

static const struct qfs_rule head[] = {
    {"output.weight", "lm_head.weight", {VOCABULARY, HIDDEN}},
    {0},
};

static const struct qfs_rule norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", {HIDDEN}, NORM},
    {"ffn_norm.weight", "post_attention_layernorm.weight", {HIDDEN}, NORM},
    {0},
};

static const struct qfs_rule gemma_norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", {HIDDEN}, NORM},
    {"post_attention_norm.weight", "post_attention_layernorm.weight", {HIDDEN}, NORM},
    {"ffn_norm.weight", "pre_feedforward_layernorm.weight", {HIDDEN}, NORM},
    {"post_ffw_norm.weight", "post_feedforward_layernorm.weight", {HIDDEN}, NORM},
    {0},
};

static const struct qfs_rule head_norms[] = {
    {"attn_q_norm.weight", "self_attn.q_norm.weight", {HEAD}, NORM},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", {HEAD}, NORM},
    {0},
};

static const struct qfs_rule attention[] = {
    {"attn_q.weight", "self_attn.q_proj.weight", {QUERIES, HIDDEN}, ROTATED},
    {"attn_k.weight", "self_attn.k_proj.weight", {KEYS, HIDDEN}, ROTATED},
    {"attn_v.weight", "self_attn.v_proj.weight", {KEYS, HIDDEN}},
    {"attn_output.weight", "self_attn.o_proj.weight", {HIDDEN, QUERIES}},
    {0},
};

static const struct qfs_rule qkv_biases[] = {
    {"attn_q.bias", "self_attn.q_proj.bias", {QUERIES}, ROTATED},
    {"attn_k.bias", "self_attn.k_proj.bias", {KEYS}, ROTATED},
    {"attn_v.bias", "self_attn.v_proj.bias", {KEYS}},
    {0},
};

static const struct qfs_rule output_bias[] = {
    {"attn_output.bias", "self_attn.o_proj.bias", {HIDDEN}},
    {0},
};

static const struct qfs_rule mlp[] = {
    {"ffn_down.weight", "mlp.down_proj.weight", {HIDDEN, INNER}},
    {"ffn_gate.weight", "mlp.gate_proj.weight", {INNER, HIDDEN}},
    {"ffn_up.weight", "mlp.up_proj.weight", {INNER, HIDDEN}},
    {0},
};

static const struct qfs_rule mlp_biases[] = {
    {"ffn_down.bias", "mlp.down_proj.bias", {HIDDEN}},
    {"ffn_gate.bias", "mlp.gate_proj.bias", {INNER}},
    {"ffn_up.bias", "mlp.up_proj.bias", {INNER}},
    {0},
};

static const struct qfs_rule mixtral_router[] = {
    {"ffn_gate_inp.weight", "block_sparse_moe.gate.weight", {EXPERTS, HIDDEN}},
    {0},
};

static const struct qfs_rule mixtral_stacks[] = {
    {"ffn_down_exps.weight", "block_sparse_moe.experts.*.w2.weight", {EXPERTS, HIDDEN, INNER}},
    {"ffn_gate_exps.weight", "block_sparse_moe.experts.*.w1.weight", {EXPERTS, INNER, HIDDEN}},
    {"ffn_up_exps.weight", "block_sparse_moe.experts.*.w3.weight", {EXPERTS, INNER, HIDDEN}},
    {0},
};

/* As llama.cpp stored them before it had stacks. */
static const struct qfs_rule mixtral_singles[] = {
    {"ffn_down.*.weight", "block_sparse_moe.experts.*.w2.weight", {HIDDEN, INNER}},
    {"ffn_gate.*.weight", "block_sparse_moe.experts.*.w1.weight", {INNER, HIDDEN}},
    {"ffn_up.*.weight", "block_sparse_moe.experts.*.w3.weight", {INNER, HIDDEN}},
    {0},
};

static const struct qfs_rule qwen_experts[] = {
    {"ffn_gate_inp.weight", "mlp.gate.weight", {EXPERTS, HIDDEN}},
    {"ffn_down_exps.weight", "mlp.experts.*.down_proj.weight", {EXPERTS, HIDDEN, INNER}},
    {0},
};

static const struct qfs_rule qwen_gate_and_up[] = {
    {"ffn_gate_exps.weight", "mlp.experts.*.gate_proj.weight", {EXPERTS, INNER, HIDDEN}},
    {"ffn_up_exps.weight", "mlp.experts.*.up_proj.weight", {EXPERTS, INNER, HIDDEN}},
    {0},
};

static const struct qfs_rule qwen_fused_gate_up[] = {
    {"ffn_gate_up_exps.weight",
     "mlp.experts.*.gate_proj.weight",
     {EXPERTS, INNER, HIDDEN},
     DOUBLED | GATE_HALF},
    {"ffn_gate_up_exps.weight",
     "mlp.experts.*.up_proj.weight",
     {EXPERTS, INNER, HIDDEN},
     DOUBLED | UP_HALF},
    {0},
};

static const struct qfs_rule shared_expert[] = {
    {"ffn_gate_inp_shexp.weight", "mlp.shared_expert_gate.weight", {ONE, HIDDEN}},
    {"ffn_down_shexp.weight", "mlp.shared_expert.down_proj.weight", {HIDDEN, SHARED_INNER}},
    {"ffn_gate_shexp.weight", "mlp.shared_expert.gate_proj.weight", {SHARED_INNER, HIDDEN}},
    {"ffn_up_shexp.weight", "mlp.shared_expert.up_proj.weight", {SHARED_INNER, HIDDEN}},
    {0},
};

static const struct qfs_rule phi3_layer[] = {
    {"attn_qkv.weight", "self_attn.qkv_proj.weight", {QUERIES_KEYS_VALUES, HIDDEN}},
    {"attn_output.weight", "self_attn.o_proj.weight", {HIDDEN, QUERIES}},
    {"ffn_down.weight", "mlp.down_proj.weight", {HIDDEN, INNER}},
    {"ffn_up.weight", "mlp.gate_up_proj.weight", {INNER, HIDDEN}, DOUBLED},
    {0},
};

static const struct qfs_rule gpt_oss_layer[] = {
    {"attn_norm.weight", "input_layernorm.weight", {HIDDEN}},
    {"post_attention_norm.weight", "post_attention_layernorm.weight", {HIDDEN}},
    {"attn_sinks.weight", "self_attn.sinks", {HEADS}},
    {"ffn_gate_inp.weight", "mlp.router.weight", {EXPERTS, HIDDEN}},
    {"ffn_gate_inp.bias", "mlp.router.bias", {EXPERTS}},
    {"ffn_down_exps.weight", "mlp.experts.down_proj", {EXPERTS, HIDDEN, INNER}, TRANSPOSED},
    {"ffn_down_exps.bias", "mlp.experts.down_proj_bias", {EXPERTS, HIDDEN}},
    {0},
};

static const struct qfs_rule gpt_oss_gate_and_up[] = {
    {"ffn_gate_exps.weight", "mlp.experts.gate_up_proj", {EXPERTS, INNER, HIDDEN}, TRANSPOSED},
    {"ffn_up_exps.weight",
     "mlp.experts.gate_up_proj",
     {EXPERTS, INNER, HIDDEN},
     TRANSPOSED | INTERLEAVED},
    {"ffn_gate_exps.bias", "mlp.experts.gate_up_proj_bias", {EXPERTS, INNER}},
    {"ffn_up_exps.bias", "mlp.experts.gate_up_proj_bias", {EXPERTS, INNER}, INTERLEAVED},
    {0},
};

/* Ollama's first files leave the rows of gate and up alternating. */
static const struct qfs_rule gpt_oss_fused_gate_up[] = {
    {"ffn_gate_up_exps.weight",
     "mlp.experts.gate_up_proj",
     {EXPERTS, INNER, HIDDEN},
     DOUBLED | TRANSPOSED},
    {"ffn_gate_up_exps.bias", "mlp.experts.gate_up_proj_bias", {EXPERTS, INNER}, DOUBLED},
    {0},
};

static const struct qfs_rule gpt2_embedding[] = {
    {"token_embd.weight", "transformer.wte.weight", {VOCABULARY, HIDDEN}},
    {"position_embd.weight", "transformer.wpe.weight", {CONTEXT, HIDDEN}},
    {"output_norm.weight", "transformer.ln_f.weight", {HIDDEN}},
    {"output_norm.bias", "transformer.ln_f.bias", {HIDDEN}},
    {0},
};

static const struct qfs_rule gpt2_layer[] = {
    {"attn_norm.weight", "ln_1.weight", {HIDDEN}},
    {"attn_norm.bias", "ln_1.bias", {HIDDEN}},
    {"attn_qkv.weight", "attn.c_attn.weight", {QUERIES_KEYS_VALUES, HIDDEN}, TRANSPOSED},
    {"attn_qkv.bias", "attn.c_attn.bias", {QUERIES_KEYS_VALUES}},
    {"attn_output.weight", "attn.c_proj.weight", {HIDDEN, HIDDEN}, TRANSPOSED},
    {"attn_output.bias", "attn.c_proj.bias", {HIDDEN}},
    {"ffn_norm.weight", "ln_2.weight", {HIDDEN}},
    {"ffn_norm.bias", "ln_2.bias", {HIDDEN}},
    {"ffn_up.weight", "mlp.c_fc.weight", {INNER, HIDDEN}, TRANSPOSED},
    {"ffn_up.bias", "mlp.c_fc.bias", {INNER}},
    {"ffn_down.weight", "mlp.c_proj.weight", {HIDDEN, INNER}, TRANSPOSED},
    {"ffn_down.bias", "mlp.c_proj.bias", {HIDDEN}},
    {0},
};
