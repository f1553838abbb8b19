/* The rows that several families share. Only the files of this folder include it. */
#pragma once

#include "codec/model/architecture/family/families.h"

#define NORM "add(-norm_offset)"

/* Tensors that only some models of an architecture have. */
#define UNTIED "has(output.weight)"
#define ATTENTION_BIAS "has(blk.0.attn_q.bias)"
#define MLP_BIAS "has(blk.0.ffn_up.bias)"
#define FUSED_EXPERTS "has(blk.#.ffn_gate_up_exps.weight)"

static const struct qfs_value grouped_heads[] = {
    REQUIRE("heads % key_heads == 0", "its attention heads do not divide among its key heads"),
    {0},
};

static const struct qfs_value woven_heads[] = {
    {"woven", "1"},
    {0},
};

/* transformers has queries, keys and values in one tensor too. */
static const struct qfs_value fused_qkv[] = {
    {"splits_qkv", "0"},
    {0},
};

/* A decoder that was made an embedding model may look both ways. */
static const struct qfs_value may_embed[] = {
    {"causal", "flag(attention.causal, 1) || !pooling_type"},
    {0},
};

#define CLASSIFIER "has(cls.output.weight)"

static const struct qfs_value classifier[] = {
    {"classifies", "1"},
    {"labels"},
    {0},
};

static const struct qfs_rule embedding[] = {
    {"token_embd.weight", "model.embed_tokens.weight", "vocabulary, hidden"},
    {"output_norm.weight", "model.norm.weight", "hidden", NORM},
    {0},
};

static const struct qfs_rule head[] = {
    {"output.weight", "lm_head.weight", "vocabulary, hidden", .when = UNTIED},
    {0},
};

static const struct qfs_rule unused_head[] = {
    {"output.weight", NULL, "vocabulary, hidden", .when = UNTIED},
    {0},
};

static const struct qfs_rule norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden", NORM},
    {"ffn_norm.weight", "post_attention_layernorm.weight", "hidden", NORM},
    {0},
};

static const struct qfs_rule head_norms[] = {
    {"attn_q_norm.weight", "self_attn.q_norm.weight", "head", NORM},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", "head", NORM},
    {0},
};

static const struct qfs_rule attention[] = {
    {"attn_q.weight", "self_attn.q_proj.weight", "queries, hidden", "when(woven, unweave(heads))"},
    {"attn_k.weight", "self_attn.k_proj.weight", "keys, hidden", "when(woven, unweave(key_heads))"},
    {"attn_v.weight", "self_attn.v_proj.weight", "keys, hidden"},
    {"attn_output.weight", "self_attn.o_proj.weight", "hidden, queries"},
    {0},
};

static const struct qfs_rule qkv_biases[] = {
    {"attn_q.bias", "self_attn.q_proj.bias", "queries",
     "when(woven && !by_ollama(), unweave(heads))"},
    {"attn_k.bias", "self_attn.k_proj.bias", "keys",
     "when(woven && !by_ollama(), unweave(key_heads))"},
    {"attn_v.bias", "self_attn.v_proj.bias", "keys"},
    {0},
};

static const struct qfs_rule output_bias[] = {
    {"attn_output.bias", "self_attn.o_proj.bias", "hidden"},
    {0},
};

static const struct qfs_rule mlp[] = {
    {"ffn_down.weight", "mlp.down_proj.weight", "hidden, inner"},
    {"ffn_gate.weight", "mlp.gate_proj.weight", "inner, hidden"},
    {"ffn_up.weight", "mlp.up_proj.weight", "inner, hidden"},
    {0},
};

static const struct qfs_rule mlp_biases[] = {
    {"ffn_down.bias", "mlp.down_proj.bias", "hidden"},
    {"ffn_gate.bias", "mlp.gate_proj.bias", "inner"},
    {"ffn_up.bias", "mlp.up_proj.bias", "inner"},
    {0},
};

static const struct qfs_rule routed_experts[] = {
    {"ffn_gate_inp.weight", "mlp.gate.weight", "experts, hidden"},
    {"ffn_down_exps.weight", "mlp.experts.*.down_proj.weight", "experts, hidden, expert_inner"},
    {"ffn_gate_exps.weight", "mlp.experts.*.gate_proj.weight", "experts, expert_inner, hidden",
     .when = "!" FUSED_EXPERTS},
    {"ffn_up_exps.weight", "mlp.experts.*.up_proj.weight", "experts, expert_inner, hidden",
     .when = "!" FUSED_EXPERTS},
    {"ffn_gate_up_exps.weight", "mlp.experts.*.gate_proj.weight",
     "experts, 2 * expert_inner, hidden", "rows(0, expert_inner)", FUSED_EXPERTS},
    {"ffn_gate_up_exps.weight", "mlp.experts.*.up_proj.weight", "experts, 2 * expert_inner, hidden",
     "rows(expert_inner, expert_inner)", FUSED_EXPERTS},
    {0},
};

static const struct qfs_rule mixtral_router[] = {
    {"ffn_gate_inp.weight", "block_sparse_moe.gate.weight", "experts, hidden"},
    {0},
};

static const struct qfs_rule mixtral_stacks[] = {
    {"ffn_down_exps.weight", "block_sparse_moe.experts.*.w2.weight",
     "experts, hidden, expert_inner"},
    {"ffn_gate_exps.weight", "block_sparse_moe.experts.*.w1.weight",
     "experts, expert_inner, hidden"},
    {"ffn_up_exps.weight", "block_sparse_moe.experts.*.w3.weight", "experts, expert_inner, hidden"},
    {0},
};

/*
 * The defaults of transformers' classes describe one particular model each, so all that matters is
 * written out. What GGUF does not record has the value that llama.cpp computes with.
 */
static const struct qfs_setting tokens[] = {
    {"vocab_size", COUNT, "vocabulary"},
    {"tie_word_embeddings", FLAG, "!" UNTIED},
    {"bos_token_id", TOKEN, "tokenizer.ggml.bos_token_id"},
    {"eos_token_id", END_TOKENS},
    {"pad_token_id", TOKEN, "tokenizer.ggml.padding_token_id"},
    {0},
};

static const struct qfs_setting decoder[] = {
    {"num_hidden_layers", COUNT, "layers"},
    {"max_position_embeddings", COUNT, "guess(context)"},
    {"hidden_size", COUNT, "hidden"},
    {"num_attention_heads", COUNT, "heads"},
    {"num_key_value_heads", COUNT, "key_heads"},
    {"head_dim", COUNT, "head"},
    {"rms_norm_eps", REAL, "real(attention.layer_norm_rms_epsilon)", "rms_norms"},
    {0},
};

static const struct qfs_setting swiglu[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_act", WORD, "silu"},
    {0},
};

static const struct qfs_setting attention_bias[] = {
    {"attention_bias", FLAG, ATTENTION_BIAS},
    {0},
};

/* Every layer has it, or none. */
static const struct qfs_setting window[] = {
    {"sliding_window", COUNT_OR_NULL, "count(attention.sliding_window, 0)"},
    {0},
};

/* transformers wants a size even if no layer has a window. */
static const struct qfs_setting some_windows[] = {
    {"sliding_window", COUNT, "count(attention.sliding_window, window ? window : context)"},
    {"layer_types", CHOICE, "has_key(attention.sliding_window_pattern) ? sliding : guess(sliding)",
     .form = PER_LAYER, .words = "full_attention sliding_attention"},
    {"sliding_window_pattern", COUNT,
     "!window ? guess(1) : count(attention.sliding_window_pattern, window_period ? window_period : "
     "layers + 1)",
     "!lists_windows"},
    {0},
};

static const struct qfs_setting local_experts[] = {
    {"num_local_experts", COUNT, "experts"},
    {"num_experts_per_tok", COUNT, "experts_used"},
    {0},
};

static const struct qfs_setting both_ways[] = {
    {"is_causal", FLAG, "0", "!causal"},
    {0},
};

static const struct qfs_setting labels[] = {
    {"id2label", LABELS, "labels"},
    {"label2id", LABEL_IDS, "labels"},
    {0},
};
