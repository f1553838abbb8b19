#include "codec/model/architecture/table.h"

#include "codec/model/architecture/rules.h"

/* Tensors that only some models of an architecture have. */
static const char untied[] = "output.weight";
static const char attention_bias[] = "blk.0.attn_q.bias";
static const char mlp_bias[] = "blk.0.ffn_up.bias";
static const char router[] = "blk.0.ffn_gate_inp.weight";
static const char single_expert[] = "blk.0.ffn_gate.0.weight";
static const char fused_experts[] = "blk.0.ffn_gate_up_exps.weight";

static const char ollama_norm[] = "norm_top_k_prob";

/*
 * The defaults of transformers' classes describe one particular model each, so all that matters is
 * written out. What GGUF does not record has the value that llama.cpp computes with.
 */
static const struct qfs_setting tokens[] = {
    {"vocab_size", DIM, .number = VOCABULARY},
    {"tie_word_embeddings", LACKS, untied},
    {"bos_token_id", TOKEN, "tokenizer.ggml.bos_token_id"},
    {"eos_token_id", END_TOKENS},
    {"pad_token_id", TOKEN, "tokenizer.ggml.padding_token_id"},
    {0},
};

static const struct qfs_setting decoder[] = {
    {"num_hidden_layers", DIM, .number = LAYERS},
    {"max_position_embeddings", DIM, .number = CONTEXT},
    {"hidden_size", DIM, .number = HIDDEN},
    {"num_attention_heads", DIM, .number = HEADS},
    {"num_key_value_heads", DIM, .number = KEY_HEADS},
    {"head_dim", DIM, .number = HEAD},
    {"rms_norm_eps", REAL, "attention.layer_norm_rms_epsilon"},
    {0},
};

static const struct qfs_setting swiglu[] = {
    {"intermediate_size", DIM, .number = INNER},
    {"hidden_act", WORD, "silu"},
    {0},
};

static const struct qfs_setting llama[] = {
    {"attention_bias", HAS, attention_bias},
    {"mlp_bias", HAS, mlp_bias},
    {0},
};

static const struct qfs_setting window[] = {
    {"sliding_window", COUNT_OR_NULL, "attention.sliding_window"},
    {0},
};

static const struct qfs_setting mixtral[] = {
    {"num_local_experts", DIM, .number = EXPERTS},
    {"num_experts_per_tok", DIM, .number = EXPERTS_USED},
    {0},
};

static const struct qfs_setting qwen[] = {
    {"use_sliding_window", LITERAL, "false"},
    {"sliding_window", LITERAL, "null"},
    {"max_window_layers", DIM, .number = LAYERS},
    {0},
};

static const struct qfs_setting qwen3[] = {
    {"attention_bias", HAS, attention_bias},
    {0},
};

static const struct qfs_setting qwen_moe[] = {
    {"intermediate_size", COUNT, "feed_forward_length"},
    {"hidden_act", WORD, "silu"},
    {"num_experts", DIM, .number = EXPERTS},
    {"num_experts_per_tok", DIM, .number = EXPERTS_USED},
    {"moe_intermediate_size", DIM, .number = INNER},
    {"decoder_sparse_step", LITERAL, "1"},
    {"mlp_only_layers", LITERAL, "[]"},
    {0},
};

static const struct qfs_setting qwen2moe[] = {
    {"shared_expert_intermediate_size", DIM, .number = SHARED_INNER},
    {"qkv_bias", HAS, attention_bias},
    {"norm_topk_prob", FLAG, ollama_norm, false},
    {0},
};

static const struct qfs_setting qwen3moe[] = {
    {"norm_topk_prob", FLAG, ollama_norm, true},
    {0},
};

static const struct qfs_setting gemma[] = {
    {"intermediate_size", DIM, .number = INNER},
    {"hidden_activation", WORD, "gelu_pytorch_tanh"},
    {"attention_bias", HAS, attention_bias},
    {0},
};

static const struct qfs_setting gemma2[] = {
    {"hidden_act", WORD, "gelu_pytorch_tanh"}, /* vLLM wants both */
    {"query_pre_attn_scalar", QUERY_SCALAR, "query_pre_attn_scalar", 46},
    {"attn_logit_softcapping", REAL_OR_NULL, "attn_logit_softcapping", 50},
    {"final_logit_softcapping", REAL_OR_NULL, "final_logit_softcapping", 30},
    {0},
};

static const struct qfs_setting gemma3[] = {
    {"query_pre_attn_scalar", QUERY_SCALAR, "query_pre_attn_scalar", 62},
    {"attn_logit_softcapping", LITERAL, "null"},
    {"final_logit_softcapping", REAL_OR_NULL, "final_logit_softcapping"},
    {"rope_local_base_freq", REAL, "rope.freq_base_swa", 10000},
    {0},
};

static const struct qfs_setting gpt_oss[] = {
    {"num_local_experts", DIM, .number = EXPERTS},
    {"num_experts_per_tok", DIM, .number = EXPERTS_USED},
    {"attention_bias", HAS, attention_bias},
    {"swiglu_limit", REAL, "swiglu_clamp_exp", 7},
    {0},
};

static const struct qfs_setting gpt2[] = {
    {"n_layer", DIM, .number = LAYERS},
    {"n_positions", DIM, .number = CONTEXT},
    {"n_ctx", DIM, .number = CONTEXT}, /* its older name, which llama.cpp's converter reads */
    {"n_embd", DIM, .number = HIDDEN},
    {"n_head", DIM, .number = HEADS},
    {"n_inner", DIM, .number = INNER},
    {"layer_norm_epsilon", REAL, "attention.layer_norm_epsilon"},
    {"activation_function", WORD, "gelu_new"},
    {"scale_attn_weights", LITERAL, "true"},
    {"scale_attn_by_inverse_layer_idx", LITERAL, "false"},
    {0},
};

const struct qfs_architecture qfs_architectures[] = {
    {
        .name = "llama",
        .with = router,
        .model_type = "mixtral",
        .class_name = "MixtralForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{norms},
                  {attention},
                  {mixtral_router},
                  {mixtral_stacks, .without = single_expert},
                  {mixtral_singles, single_expert}},
        .settings = {tokens, decoder, swiglu, window, mixtral},
        .weaves_heads = true,
    },
    {
        .name = "llama",
        .with_key = "attention.sliding_window",
        .model_type = "mistral",
        .class_name = "MistralForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{norms}, {attention}, {mlp}},
        .settings = {tokens, decoder, swiglu, window},
        .weaves_heads = true,
    },
    {
        .name = "llama",
        .model_type = "llama",
        .class_name = "LlamaForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{norms},
                  {attention},
                  {qkv_biases, attention_bias},
                  {output_bias, attention_bias},
                  {mlp},
                  {mlp_biases, mlp_bias}},
        .settings = {tokens, decoder, swiglu, llama},
        .weaves_heads = true,
    },
    {
        .name = "qwen2",
        .model_type = "qwen2",
        .class_name = "Qwen2ForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{norms}, {attention}, {qkv_biases}, {mlp}},
        .settings = {tokens, decoder, swiglu, qwen},
    },
    {
        .name = "qwen3",
        .model_type = "qwen3",
        .class_name = "Qwen3ForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{norms},
                  {attention},
                  {head_norms},
                  {qkv_biases, attention_bias},
                  {output_bias, attention_bias},
                  {mlp}},
        .settings = {tokens, decoder, swiglu, qwen, qwen3},
    },
    {
        .name = "qwen2moe",
        .model_type = "qwen2_moe",
        .class_name = "Qwen2MoeForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{norms},
                  {attention},
                  {qkv_biases, attention_bias},
                  {qwen_experts},
                  {qwen_gate_and_up, .without = fused_experts},
                  {qwen_fused_gate_up, fused_experts},
                  {shared_expert}},
        .settings = {tokens, decoder, qwen, qwen_moe, qwen2moe},
    },
    {
        .name = "qwen3moe",
        .model_type = "qwen3_moe",
        .class_name = "Qwen3MoeForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{norms},
                  {attention},
                  {head_norms},
                  {qkv_biases, attention_bias},
                  {output_bias, attention_bias},
                  {qwen_experts},
                  {qwen_gate_and_up, .without = fused_experts},
                  {qwen_fused_gate_up, fused_experts}},
        .settings = {tokens, decoder, qwen, qwen3, qwen_moe, qwen3moe},
    },
    {
        .name = "gemma2",
        .model_type = "gemma2",
        .class_name = "Gemma2ForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{gemma_norms}, {attention}, {mlp}},
        .settings = {tokens, decoder, gemma, gemma2},
        .norm_offset = 1,
        .window_period = 2,
        .window_default = 4096,
    },
    {
        .name = "gemma3",
        .model_type = "gemma3_text",
        .class_name = "Gemma3ForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{gemma_norms}, {attention}, {head_norms}, {mlp}},
        .settings = {tokens, decoder, gemma, gemma3},
        .norm_offset = 1,
        .rope = ROPE_GLOBAL,
        .window_period = 6,
    },
    {
        .name = "phi3",
        .model_type = "phi3",
        .class_name = "Phi3ForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{norms}, {phi3_layer}},
        .settings = {tokens, decoder, swiglu, window},
        .rope = ROPE_PHI,
        .keeps_qkv_fused = true,
    },
    {
        .name = "gpt-oss",
        .ollama_name = "gptoss",
        .model_type = "gpt_oss",
        .class_name = "GptOssForCausalLM",
        .layer_prefix = "model.layers",
        .outer = {{embedding}, {head, untied}},
        .layer = {{attention},
                  {qkv_biases, attention_bias},
                  {output_bias, attention_bias},
                  {gpt_oss_layer},
                  {gpt_oss_gate_and_up, .without = fused_experts},
                  {gpt_oss_fused_gate_up, fused_experts}},
        .settings = {tokens, decoder, swiglu, gpt_oss},
        .rope = ROPE_GPT_OSS,
        .window_period = 2,
        .window_default = 128,
    },
    {
        .name = "gpt2",
        .model_type = "gpt2",
        .class_name = "GPT2LMHeadModel",
        .layer_prefix = "transformer.h",
        .outer = {{gpt2_embedding}, {head, untied}},
        .layer = {{gpt2_layer}},
        .settings = {tokens, gpt2},
        .rope = ROPE_NONE,
        .keeps_qkv_fused = true,
    },
    {0},
};
