/* Gemma. */
#include "codec/model/architecture/family/common.h"

static const struct qfs_value gemma1_values[] = {
    {"norm_offset", "1"},
    {0},
};

/* llama.cpp knows the 27B models, which scale queries otherwise, by their numbers of layers. */
static const struct qfs_value gemma2_values[] = {
    {"norm_offset", "1"},
    {"usual_window_period", "2"},
    {"usual_window", "4096"},
    {"is_27b", "layers == 46"},
    {0},
};

static const struct qfs_value gemma3_values[] = {
    {"norm_offset", "1"},
    {"usual_window_period", "6"},
    {"is_27b", "layers == 62"},
    {0},
};

static const struct qfs_rule gemma_norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden", NORM},
    {"post_attention_norm.weight", "post_attention_layernorm.weight", "hidden", NORM},
    {"ffn_norm.weight", "pre_feedforward_layernorm.weight", "hidden", NORM},
    {"post_ffw_norm.weight", "post_feedforward_layernorm.weight", "hidden", NORM},
    {0},
};

static const struct qfs_setting gemma1[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_act", WORD, "gelu_pytorch_tanh"},
    {"hidden_activation", WORD, "gelu_pytorch_tanh"}, /* for transformers 4 */
    {0},
};

static const struct qfs_value embedding_gemma_values[] = {
    {"causal", "0"},
    {"dense_inner"},
    {0},
};

static const struct qfs_rule bare_embedding[] = {
    {"token_embd.weight", "embed_tokens.weight", "vocabulary, hidden"},
    {"output_norm.weight", "norm.weight", "hidden", NORM},
    {0},
};

static const struct qfs_rule dense_modules[] = {
    {"dense_2.weight", QFS_DENSE, "dense_inner, count(dense_2_feat_in, hidden)"},
    {"dense_2.weight", NULL, "count(dense_2_feat_out, dense_inner), hidden"},
    {"dense_3.weight", QFS_DENSE, "count(dense_3_feat_out, hidden), dense_inner"},
    {"dense_3.weight", NULL, "hidden, count(dense_3_feat_in, dense_inner)"},
    {0},
};

static const struct qfs_setting embedding_gemma[] = {
    {"use_bidirectional_attention", FLAG, "1"},
    {0},
};

static const struct qfs_setting gemma[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_activation", WORD, "gelu_pytorch_tanh"},
    {"query_pre_attn_scalar", COUNT,
     "count(query_pre_attn_scalar, is_27b ? floor(hidden / heads) : head)"},
    {0},
};

static const struct qfs_setting gemma2[] = {
    {"hidden_act", WORD, "gelu_pytorch_tanh"}, /* vLLM wants both */
    {"attn_logit_softcapping", REAL_OR_NULL,
     "real(attn_logit_softcapping, has_key(attn_logit_softcapping) ? 0 : 50)"},
    {"final_logit_softcapping", REAL_OR_NULL,
     "real(final_logit_softcapping, has_key(final_logit_softcapping) ? 0 : 30)"},
    {0},
};

static const struct qfs_setting gemma3[] = {
    {"attn_logit_softcapping", LITERAL, "null"},
    {"final_logit_softcapping", REAL_OR_NULL, "real(final_logit_softcapping, 0)"},
    {"rope_local_base_freq", REAL, "real(rope.freq_base_swa, 10000)"},
    {0},
};

/* Gemma 3n and 4. Their last layers may use the keys and values of earlier ones. */
static const struct qfs_value sharing_values[] = {
    {"shared_layers", "count(attention.shared_kv_layers, 0)"},
    {"shares", "layer >= layers - shared_layers"},
    {"first_local", "first(sliding)"},
    {"first_global", "first(!sliding)"},
    {"keys_are_values", "0"},
    {"layer_input", "count(embedding_length_per_layer_input, 0)"},
    {"stored_layer_vocabulary"},
    {"layer_vocabulary", "stored_layer_vocabulary"},
    REQUIRE("all(heads % key_heads == 0)", "its attention heads do not divide among its key heads"),
    REQUIRE("all(!shares || (sliding ? first_local : first_global) < layers - shared_layers)",
            "its \"*.attention.shared_kv_layers\" leaves a layer none to share with"),
    REQUIRE("real(attention.scale, 1) == 1", "its \"*.attention.scale\" is not 1"),
    {0},
};

/* The published checkpoints have these even in layers that do not use them. */
#define OWN_KEYS "(!shares || has(blk.#.attn_k.weight))"

static const struct qfs_rule sharing_attention[] = {
    {"attn_q.weight", "self_attn.q_proj.weight", "queries, hidden"},
    {"attn_q_norm.weight", "self_attn.q_norm.weight", "head"},
    {"attn_k.weight", "self_attn.k_proj.weight", "keys, hidden", .when = OWN_KEYS},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", "head", .when = OWN_KEYS},
    {"attn_v.weight", "self_attn.v_proj.weight", "keys, hidden",
     .when = OWN_KEYS " && (sliding || !keys_are_values)"},
    {"attn_output.weight", "self_attn.o_proj.weight", "hidden, queries"},
    {0},
};

static const struct qfs_rule layer_embeddings[] = {
    {"per_layer_token_embd.weight", "model.embed_tokens_per_layer.weight",
     "stored_layer_vocabulary, layers * layer_input", "rows(0, layer_vocabulary)"},
    {"per_layer_model_proj.weight", "model.per_layer_model_projection.weight",
     "layers * layer_input, hidden"},
    {"per_layer_proj_norm.weight", "model.per_layer_projection_norm.weight", "layer_input"},
    {0},
};

static const struct qfs_rule layer_inputs[] = {
    {"inp_gate.weight", "per_layer_input_gate.weight", "layer_input, hidden"},
    {"proj.weight", "per_layer_projection.weight", "hidden, layer_input"},
    {"post_norm.weight", "post_per_layer_input_norm.weight", "hidden"},
    {0},
};

static const struct qfs_setting sharing[] = {
    {"hidden_activation", WORD, "gelu_pytorch_tanh"},
    {"attention_bias", FLAG, "0"},
    {"num_kv_shared_layers", COUNT, "shared_layers"},
    {"hidden_size_per_layer_input", COUNT, "layer_input"},
    {"vocab_size_per_layer_input", COUNT, "layer_input ? layer_vocabulary : guess(vocabulary)"},
    {"sliding_window_pattern", LITERAL, NULL},
    {0},
};

static const struct qfs_value gemma3n_values[] = {
    {"usual_window_period", "5"},
    {"inner", "size(blk.#.ffn_down.weight, 0)"},
    {"head", "count(attention.key_length, count(head_dim, hidden / heads))"}, /* or Ollama's */
    {"streams", "count(altup.num_inputs, 4)"},
    {"experts", "streams - 1"}, /* what a "*" counts */
    {"laurel_rank"},
    /* The converter adds rows of zeros for the tokens of images and sound. */
    {"layer_vocabulary", "stored_layer_vocabulary == 262400 ? 262144 : stored_layer_vocabulary"},
    REQUIRE("count(altup.active_idx, 0) < streams", "its \"*.altup.active_idx\" is out of range"),
    REQUIRE("hidden % heads == 0", "its width does not divide among its heads"),
    {0},
};

static const struct qfs_rule altup_projections[] = {
    {"altup_proj.weight", "model.altup_projections.*.weight", "experts, hidden, hidden"},
    {"altup_unembd_proj.weight", "model.altup_unembed_projections.*.weight",
     "experts, hidden, hidden"},
    {0},
};

static const struct qfs_rule altup_and_laurel[] = {
    {"altup_correct_coef.weight", "altup.correction_coefs.weight", "streams, streams"},
    {"altup_correct_scale.weight", "altup.correct_output_scale", "hidden"},
    {"altup_predict_coef.weight", "altup.prediction_coefs.weight", "streams * streams, streams"},
    {"altup_router.weight", "altup.modality_router.weight", "streams, hidden"},
    {"altup_router_norm.weight", "altup.router_norm.weight", "hidden"},
    {"laurel_l.weight", "laurel.linear_left.weight", "laurel_rank, hidden"},
    {"laurel_r.weight", "laurel.linear_right.weight", "hidden, laurel_rank"},
    {"laurel_post_norm.weight", "laurel.post_laurel_norm.weight", "hidden"},
    {0},
};

static const struct qfs_setting gemma3n[] = {
    {"intermediate_size", COUNT, "inner", .form = PER_LAYER},
    {"altup_num_inputs", COUNT, "streams"},
    {"altup_active_idx", COUNT, "count(altup.active_idx, 0)"},
    {"altup_correct_scale", FLAG, "flag(altup.correct_scale, 1)"},
    {"laurel_rank", COUNT, "laurel_rank"},
    /* GGUF has each share as so many standard deviations. */
    {"activation_sparsity_pattern", REAL,
     "round(normal_share(item(activation_sparsity_scale, layer)) * 1e6) / 1e6", .form = PER_LAYER},
    {"final_logit_softcapping", REAL, "real(final_logit_softcapping, 30)"},
    {"rope_local_base_freq", REAL, "real(rope.freq_base_swa, real(rope.freq_base_local, 10000))"},
    {0},
};

/* Layers with a window are local, and have other heads than the global ones. */
static const struct qfs_value gemma4_values[] = {
    {"usual_window_period", "6"},
    {"local_head", "count(attention.key_length_swa)"},
    {"global_head", "count(attention.key_length)"},
    {"head", "sliding ? local_head : global_head"},
    {"key_heads", "item(attention.head_count_kv, layer, heads)"},
    {"global_key_heads", "same(!sliding * key_heads)"},
    {"local_key_heads", "sum(sliding) ? same(sliding * key_heads) : global_key_heads"},
    {"keys_are_values",
     "at(first_global, !has(blk.#.attn_v.weight) && !has(blk.#.attn_qkv.weight))"},
    {"first_inner", "size(blk.0.ffn_down.weight, 0)"},
    {"doubles", "at(layers - 1, shares && size(blk.#.ffn_down.weight, 0) == 2 * first_inner)"},
    {"inner", "shares && doubles ? 2 * first_inner : first_inner"},
    {"routes", "has(blk.0.ffn_gate_inp.weight)"},
    /* The global layers' other frequencies are divided by so much that they stand still. */
    {"turned", "run(rope_freqs.weight, 0, 1)"},
    REQUIRE("at(layers - 1, !sliding)", "its last layer has a window, which transformers refuses"),
    REQUIRE("keys_are_values || local_key_heads == global_key_heads",
            "its global layers have their own values and their own number of key heads"),
    REQUIRE("count(attention.value_length, global_head) == global_head && "
            "count(attention.value_length_swa, local_head) == local_head",
            "its keys and values differ in size"),
    REQUIRE("count(rope.dimension_count, global_head) == global_head && "
            "count(rope.dimension_count_swa, local_head) == local_head && local_head % 2 == 0",
            "its RoPE does not span whole heads"),
    REQUIRE("2 * (turned + run(rope_freqs.weight, turned, 1e30)) == global_head",
            "its \"rope_freqs.weight\" is not that of a proportional RoPE"),
    {0},
};

static const struct qfs_rule still_frequencies[] = {
    {"rope_freqs.weight", NULL, "global_head / 2"},
    {0},
};

static const struct qfs_rule layer_scalar[] = {
    {"layer_output_scale.weight", "layer_scalar", "1"},
    {0},
};

static const struct qfs_rule gemma4_experts[] = {
    {"ffn_gate_inp.weight", "router.proj.weight", "experts, hidden"},
    {"ffn_gate_inp.scale", "router.scale", "hidden"},
    {"ffn_down_exps.scale", "router.per_expert_scale", "experts",
     .when = "has(blk.#.ffn_down_exps.scale)"},
    /* For NVFP4 the converter multiplies these into the experts' own scales. */
    {"ffn_gate_inp.scale", "router.per_expert_scale", "hidden", "ones, rows(0, experts)",
     "!has(blk.#.ffn_down_exps.scale)"},
    {"ffn_down_exps.weight", "experts.down_proj", "experts, hidden, expert_inner"},
    {"ffn_gate_up_exps.weight", "experts.gate_up_proj", "experts, 2 * expert_inner, hidden",
     .when = FUSED_EXPERTS},
    {"ffn_gate_exps.weight", "experts.gate_up_proj", "experts, expert_inner, hidden",
     .when = "!" FUSED_EXPERTS},
    {"ffn_up_exps.weight", "experts.gate_up_proj", "experts, expert_inner, hidden",
     "append_to_each", "!" FUSED_EXPERTS},
    {"pre_ffw_norm_2.weight", "pre_feedforward_layernorm_2.weight", "hidden"},
    {"post_ffw_norm_1.weight", "post_feedforward_layernorm_1.weight", "hidden"},
    {"post_ffw_norm_2.weight", "post_feedforward_layernorm_2.weight", "hidden"},
    {0},
};

static const struct qfs_setting gemma4[] = {
    {"head_dim", COUNT, "local_head"},
    {"global_head_dim", COUNT, "global_head"},
    {"num_key_value_heads", COUNT, "local_key_heads"},
    {"num_global_key_value_heads", COUNT, "global_key_heads", "keys_are_values"},
    {"attention_k_eq_v", FLAG, "keys_are_values"},
    {"intermediate_size", COUNT, "first_inner"},
    {"use_double_wide_mlp", FLAG, "shared_layers ? doubles : guess(0)"},
    {"enable_moe_block", FLAG, "routes"},
    {"num_experts", COUNT, "experts", "routes"},
    {"top_k_experts", COUNT, "experts_used", "routes"},
    {"moe_intermediate_size", COUNT, "expert_inner", "routes"},
    {"final_logit_softcapping", REAL_OR_NULL, "real(final_logit_softcapping, 0)"},
    {"use_bidirectional_attention", WORD, "vision", "!layer_input"},
    {"rope_parameters.sliding_attention.rope_type", WORD, "default"},
    {"rope_parameters.sliding_attention.rope_theta", REAL, "real(rope.freq_base_swa, 10000)"},
    {"rope_parameters.full_attention.rope_type", WORD, "proportional"},
    {"rope_parameters.full_attention.rope_theta", REAL, "real(rope.freq_base, 10000)"},
    /* transformers multiplies and rounds down, so a share that is not exact must not fall short. */
    {"rope_parameters.full_attention.partial_rotary_factor", REAL,
     "(2 * turned + (256 * turned % global_head ? guess(1) : 0)) / global_head"},
    {0},
};

const struct qfs_architecture qfs_family_gemma[] = {
    {
        .name = "gemma",
        .model_type = "gemma",
        .class_name = "GemmaForCausalLM",
        .values = VALUES(grouped_heads, gemma1_values),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {mlp})),
        .settings = SETTINGS(tokens, decoder, attention_bias, gemma1),
    },
    {
        .name = "gemma2",
        .model_type = "gemma2",
        .class_name = "Gemma2ForCausalLM",
        .values = VALUES(grouped_heads, gemma2_values),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({gemma_norms}, {attention}, {mlp})),
        .settings = SETTINGS(tokens, decoder, attention_bias, some_windows, gemma, gemma2),
    },
    {
        .name = "gemma-embedding",
        .model_type = "gemma3_text",
        .class_name = "Gemma3TextModel",
        .values = VALUES(grouped_heads, gemma3_values, embedding_gemma_values),
        .stacks = STACKS(OUTER({bare_embedding}, {dense_modules, "has(dense_2.weight)"}),
                         STACK("blk.#.", "layers.#.", "layers", {gemma_norms}, {attention},
                               {head_norms}, {mlp})),
        .settings =
            SETTINGS(tokens, decoder, attention_bias, some_windows, gemma, gemma3, embedding_gemma),
        .rope = ROPE_LOCAL_BASE,
    },
    {
        .name = "gemma3",
        .model_type = "gemma3_text",
        .class_name = "Gemma3ForCausalLM",
        .values = VALUES(grouped_heads, gemma3_values),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({gemma_norms}, {attention}, {head_norms}, {mlp})),
        .settings = SETTINGS(tokens, decoder, attention_bias, some_windows, gemma, gemma3),
        .rope = ROPE_LOCAL_BASE,
    },
    {
        .name = "gemma3n",
        .model_type = "gemma3n_text",
        .class_name = "Gemma3nForCausalLM",
        .values = VALUES(sharing_values, gemma3n_values),
        .stacks = STACKS(
            OUTER({embedding}, {head}, {layer_embeddings}, {altup_projections}),
            LAYERS({gemma_norms}, {sharing_attention}, {mlp}, {layer_inputs}, {altup_and_laurel})),
        .settings = SETTINGS(tokens, decoder, some_windows, sharing, gemma3n),
        .rope = ROPE_LOCAL_BASE,
    },
    {
        .name = "gemma4",
        .model_type = "gemma4_text",
        .class_name = "Gemma4ForCausalLM",
        .values = VALUES(sharing_values, gemma4_values),
        .stacks = STACKS(
            OUTER({embedding}, {head}, {still_frequencies}, {layer_embeddings, "layer_input"}),
            LAYERS({gemma_norms}, {sharing_attention}, {mlp}, {layer_scalar},
                   {layer_inputs, "layer_input"}, {gemma4_experts, "routes"})),
        .settings = SETTINGS(tokens, decoder, some_windows, sharing, gemma4),
        .rope = ROPE_BY_SETTINGS,
    },
    {0},
};
