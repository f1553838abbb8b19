/* GPT-NeoX and Falcon, which have one matrix for queries, keys and values. */
#include "codec/model/architecture/family/layer_norm.h"

#define TWO_NORMS "has(blk.0.attn_norm_2.weight)"

static const struct qfs_value joined_attention[] = {
    {"joins_qkv", "1"},
    {0},
};

static const struct qfs_value neox_values[] = {
    REQUIRE("heads == key_heads",
            "it has fewer key heads than heads, which its class cannot express"),
    {0},
};

/* The converter sorted the rows into queries, keys and values. They go back to their key heads. */
static const struct qfs_rule grouped_attention[] = {
    {"attn_q.weight", "query_key_value.weight", "queries, hidden",
     "reshape(key_heads, queries / key_heads, hidden)"},
    {"attn_k.weight", "query_key_value.weight", "keys, hidden",
     "reshape(key_heads, head, hidden), append_to_each"},
    {"attn_v.weight", "query_key_value.weight", "keys, hidden",
     "reshape(key_heads, head, hidden), append_to_each, reshape(queries + 2 * keys, hidden)"},
    {"attn_output.weight", "dense.weight", "hidden, queries"},
    {0},
};

static const struct qfs_rule grouped_biases[] = {
    {"attn_q.bias", "query_key_value.bias", "queries",
     "reshape(key_heads, queries / key_heads, 1)"},
    {"attn_k.bias", "query_key_value.bias", "keys", "reshape(key_heads, head, 1), append_to_each"},
    {"attn_v.bias", "query_key_value.bias", "keys",
     "reshape(key_heads, head, 1), append_to_each, reshape(queries + 2 * keys)"},
    {"attn_output.bias", "dense.bias", "hidden"},
    {0},
};

static const struct qfs_rule neox_mlp[] = {
    {"ffn_down.weight", "mlp.dense_4h_to_h.weight", "hidden, inner"},
    {"ffn_up.weight", "mlp.dense_h_to_4h.weight", "inner, hidden"},
    {0},
};

static const struct qfs_rule neox_mlp_biases[] = {
    {"ffn_down.bias", "mlp.dense_4h_to_h.bias", "hidden"},
    {"ffn_up.bias", "mlp.dense_h_to_4h.bias", "inner"},
    {0},
};

static const struct qfs_rule neox_embedding[] = {
    {"token_embd.weight", "gpt_neox.embed_in.weight", "vocabulary, hidden"},
    {"output_norm.weight", "gpt_neox.final_layer_norm.weight", "hidden"},
    {"output_norm.bias", "gpt_neox.final_layer_norm.bias", "hidden"},
    {"output.weight", "embed_out.weight", "vocabulary, hidden", .when = UNTIED},
    {0},
};

static const struct qfs_rule falcon_embedding[] = {
    {"token_embd.weight", "transformer.word_embeddings.weight", "vocabulary, hidden"},
    {"output_norm.weight", "transformer.ln_f.weight", "hidden"},
    {"output_norm.bias", "transformer.ln_f.bias", "hidden"},
    {0},
};

static const struct qfs_rule falcon_norms[] = {
    {"attn_norm.weight", "ln_mlp.weight", "hidden"},
    {"attn_norm.bias", "ln_mlp.bias", "hidden"},
    {"attn_norm_2.weight", "ln_attn.weight", "hidden"},
    {"attn_norm_2.bias", "ln_attn.bias", "hidden"},
    {0},
};

static const struct qfs_setting neox_sizes[] = {
    {"num_key_value_heads", LITERAL},
    {"head_dim", LITERAL}, /* Falcon's config refuses it */
    {0},
};

static const struct qfs_setting neox[] = {
    {"intermediate_size", COUNT, "inner"},
    {"hidden_act", WORD, "gelu"},
    {"use_parallel_residual", FLAG, "flag(use_parallel_residual, 1)"},
    {"rotary_pct", REAL, "guess(setting(partial_rotary_factor, 1))"},
    {"rotary_emb_base", REAL, "real(rope.freq_base, 10000)"},
    {0},
};

static const struct qfs_setting falcon[] = {
    /* The converter writes 2,048 for every model. */
    {"max_position_embeddings", COUNT, "guess(context)"},
    {"num_kv_heads", COUNT, "key_heads > 1 ? key_heads : guess(1)"},
    {"ffn_hidden_size", COUNT, "inner"},
    {"activation", WORD, "gelu"},
    {"layer_norm_epsilon", REAL, EPSILON},
    {"new_decoder_architecture", FLAG, TWO_NORMS " || guess(key_heads > 1)"},
    {"num_ln_in_parallel_attn", COUNT, TWO_NORMS " ? 2 : guess(1)"},
    {"multi_query", LITERAL, "true"},
    {"parallel_attn", LITERAL, "true"},
    {"alibi", LITERAL, "false"},
    {"bias", LITERAL, "false"},
    {0},
};

const struct qfs_architecture qfs_family_neox[] = {
    {
        .name = "gptneox",
        .model_type = "gpt_neox",
        .class_name = "GPTNeoXForCausalLM",
        .values = VALUES(square_attention, layer_norms, joined_attention, neox_values),
        .stacks = STACKS(OUTER({neox_embedding}),
                         STACK("blk.#.", "gpt_neox.layers.#.", "layers", {norms}, {norm_biases},
                               {grouped_attention, .under = "attention."},
                               {grouped_biases, ATTENTION_BIAS, "attention."}, {neox_mlp},
                               {neox_mlp_biases})),
        .settings = SETTINGS(tokens, decoder, neox_sizes, layer_norm_eps, attention_bias, neox),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "falcon",
        .model_type = "falcon",
        .class_name = "FalconForCausalLM",
        .values = VALUES(grouped_heads, square_attention, layer_norms, joined_attention),
        .stacks = STACKS(OUTER({falcon_embedding}, {head}),
                         STACK("blk.#.", "transformer.h.#.", "layers", {falcon_norms, TWO_NORMS},
                               {sole_norm, "!" TWO_NORMS}, {sole_norm_bias, "!" TWO_NORMS},
                               {grouped_attention, .under = "self_attention."}, {neox_mlp})),
        .settings = SETTINGS(tokens, decoder, neox_sizes, falcon),
    },
    {0},
};
