/* T5, and UMT5, which has a table of position biases in every layer. */
#include "codec/model/architecture/family/common.h"

#define BIAS_IN_EACH "has(enc.blk.1.attn_rel_b.weight)"

static const struct qfs_value t5_values[] = {
    {"causal", "0"},
    {"decoder_layers", "count(decoder_block_count, layers)"},
    {"buckets", "count(attention.relative_buckets_count)"},
    {"gated", "has(enc.blk.0.ffn_gate.weight)"},
    {0},
};

static const struct qfs_rule encoder_ends[] = {
    {"token_embd.weight", "shared.weight", "vocabulary, hidden"},
    {"enc.output_norm.weight", "encoder.final_layer_norm.weight", "hidden"},
    {0},
};

static const struct qfs_rule decoder_ends[] = {
    {"dec.output_norm.weight", "decoder.final_layer_norm.weight", "hidden"},
    {0},
};

static const struct qfs_rule self_attention[] = {
    {"attn_norm.weight", "0.layer_norm.weight", "hidden"},
    {"attn_q.weight", "0.SelfAttention.q.weight", "queries, hidden"},
    {"attn_k.weight", "0.SelfAttention.k.weight", "queries, hidden"},
    {"attn_v.weight", "0.SelfAttention.v.weight", "queries, hidden"},
    {"attn_o.weight", "0.SelfAttention.o.weight", "hidden, queries"},
    {"attn_rel_b.weight", "0.SelfAttention.relative_attention_bias.weight", "buckets, heads",
     .when = "layer == 0 || " BIAS_IN_EACH},
    {0},
};

static const struct qfs_rule cross_attention[] = {
    {"cross_attn_norm.weight", "1.layer_norm.weight", "hidden"},
    {"cross_attn_q.weight", "1.EncDecAttention.q.weight", "queries, hidden"},
    {"cross_attn_k.weight", "1.EncDecAttention.k.weight", "queries, hidden"},
    {"cross_attn_v.weight", "1.EncDecAttention.v.weight", "queries, hidden"},
    {"cross_attn_o.weight", "1.EncDecAttention.o.weight", "hidden, queries"},
    /* The first T5 models have it, and nothing uses it. */
    {"cross_attn_rel_b.weight", NULL, "buckets, heads",
     .when = "has(dec.blk.#.cross_attn_rel_b.weight)"},
    {0},
};

static const struct qfs_rule t5_mlp[] = {
    {"ffn_norm.weight", "layer_norm.weight", "hidden"},
    {"ffn_up.weight", "DenseReluDense.wi.weight", "inner, hidden", .when = "!gated"},
    {"ffn_gate.weight", "DenseReluDense.wi_0.weight", "inner, hidden", .when = "gated"},
    {"ffn_up.weight", "DenseReluDense.wi_1.weight", "inner, hidden", .when = "gated"},
    {"ffn_down.weight", "DenseReluDense.wo.weight", "hidden, inner"},
    {0},
};

static const struct qfs_setting t5[] = {
    {"num_layers", COUNT, "layers"},
    {"n_positions", COUNT, "guess(context)"},
    {"d_model", COUNT, "hidden"},
    {"d_ff", COUNT, "inner"},
    {"d_kv", COUNT, "head"},
    {"num_heads", COUNT, "heads"},
    {"layer_norm_epsilon", REAL, "real(attention.layer_norm_rms_epsilon)"},
    {"relative_attention_num_buckets", COUNT, "buckets"},
    {"relative_attention_max_distance", LITERAL, "128"},
    {"feed_forward_proj", CHOICE, "guess(gated)", .words = "relu gated-gelu"},
    /* It also scales the decoder's output, as the published models do that have no gate. */
    {"tie_word_embeddings", FLAG, "guess(!gated)"},
    {0},
};

static const struct qfs_setting t5_decoder[] = {
    {"num_decoder_layers", COUNT, "decoder_layers"},
    {"decoder_start_token_id", COUNT, "number(decoder_start_token_id, 0)"},
    {0},
};

#define ENCODER                                                                    \
    OUTER({encoder_ends}), STACK("enc.blk.#.", "encoder.block.#.layer.", "layers", \
                                 {self_attention}, {t5_mlp, .under = "1."})

#define WHOLE(condition, type, class)                                                          \
    {                                                                                          \
        .name = "t5", .when = (condition), .model_type = (type), .class_name = (class),        \
        .values = VALUES(t5_values),                                                           \
        .stacks = STACKS(ENCODER, OUTER({decoder_ends}, {head}),                               \
                         STACK("dec.blk.#.", "decoder.block.#.layer.", "decoder_layers",       \
                               {self_attention}, {cross_attention}, {t5_mlp, .under = "2."})), \
        .settings = SETTINGS(tokens, t5, t5_decoder), .rope = ROPE_NONE,                       \
    }

#define ENCODER_ONLY(condition, type, class)                                                   \
    {                                                                                          \
        .name = "t5encoder", .when = (condition), .model_type = (type), .class_name = (class), \
        .values = VALUES(t5_values), .stacks = STACKS(ENCODER, OUTER({unused_head})),          \
        .settings = SETTINGS(tokens, t5), .rope = ROPE_NONE,                                   \
    }

const struct qfs_architecture qfs_family_t5[] = {
    WHOLE(BIAS_IN_EACH, "umt5", "UMT5ForConditionalGeneration"),
    WHOLE(NULL, "t5", "T5ForConditionalGeneration"),
    ENCODER_ONLY(BIAS_IN_EACH, "umt5", "UMT5EncoderModel"),
    ENCODER_ONLY(NULL, "t5", "T5EncoderModel"),
    {0},
};
