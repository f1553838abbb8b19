/* BERT and the encoders that came after it. */
#include "codec/model/architecture/family/common.h"

/* A linear layer or a LayerNorm, with its bias. */
#define BIASED(stored, shown, rows, shape)      \
    {stored ".weight", shown ".weight", shape}, \
    {                                           \
        stored ".bias", shown ".bias", rows     \
    }
#define LINEAR(stored, shown, rows, columns) BIASED(stored, shown, rows, rows ", " columns)
#define LAYER_NORM(stored, shown) BIASED(stored, shown, "hidden", "hidden")

/* GGUF has one name for four classes. These tell them apart. */
#define IS_DISTILLED "!has(token_types.weight)"
#define IS_ROBERTA "tokenizer_is(gpt2) && " PADS_WITH_1
#define IS_XLM "size(token_types.weight, 1) == 1 && " PADS_WITH_1
#define PADS_WITH_1 "token(tokenizer.ggml.padding_token_id, 0) == 1"

static const struct qfs_value encoder[] = {
    {"causal", "0"},
    {"types"},
    {"has_types", "1"},
    REQUIRE("head * heads == hidden", "its attention heads do not make up its width"),
    REQUIRE("key_heads == heads", "it has fewer key heads than attention heads"),
    {0},
};

static const struct qfs_value bert_values[] = {
    {"skipped_positions", "0"},
    REQUIRE("has(cls.weight) == " CLASSIFIER,
            "the converter dropped the pooler that its classifier reads"),
    {0},
};

/* RoBERTa counts positions from after its padding token's id. */
static const struct qfs_value roberta_values[] = {
    {"skipped_positions", "2"},
    {0},
};

static const struct qfs_rule words[] = {
    {"token_embd.weight", "embeddings.word_embeddings.weight", "vocabulary, hidden"},
    {"token_types.weight", "embeddings.token_type_embeddings.weight", "types, hidden",
     .when = "has_types"},
    {0},
};

/* The converter cut off the rows that are skipped. Only padding reads one. */
static const struct qfs_rule positions[] = {
    {"position_embd.weight", "embeddings.position_embeddings.weight", "context, hidden",
     "zeros(skipped_positions, hidden)", "skipped_positions"},
    {"position_embd.weight", "embeddings.position_embeddings.weight", "context, hidden",
     "when(skipped_positions, append)"},
    LAYER_NORM("token_embd_norm", "embeddings.LayerNorm"),
    {0},
};

static const struct qfs_rule bert_layer[] = {
    LINEAR("attn_q", "attention.self.query", "hidden", "hidden"),
    LINEAR("attn_k", "attention.self.key", "hidden", "hidden"),
    LINEAR("attn_v", "attention.self.value", "hidden", "hidden"),
    LINEAR("attn_output", "attention.output.dense", "hidden", "hidden"),
    LAYER_NORM("attn_output_norm", "attention.output.LayerNorm"),
    LINEAR("ffn_up", "intermediate.dense", "inner", "hidden"),
    LINEAR("ffn_down", "output.dense", "hidden", "inner"),
    LAYER_NORM("layer_output_norm", "output.LayerNorm"),
    {0},
};

static const struct qfs_rule distilbert_layer[] = {
    LINEAR("attn_q", "attention.q_lin", "hidden", "hidden"),
    LINEAR("attn_k", "attention.k_lin", "hidden", "hidden"),
    LINEAR("attn_v", "attention.v_lin", "hidden", "hidden"),
    LINEAR("attn_output", "attention.out_lin", "hidden", "hidden"),
    LAYER_NORM("attn_output_norm", "sa_layer_norm"),
    LINEAR("ffn_up", "ffn.lin1", "inner", "hidden"),
    LINEAR("ffn_down", "ffn.lin2", "hidden", "inner"),
    LAYER_NORM("layer_output_norm", "output_layer_norm"),
    {0},
};

/* The converter drops it. Left out, it would be made up at random, and give plausible numbers. */
static const struct qfs_rule lost_pooler[] = {
    {"token_embd_norm.bias", "pooler.dense.weight", "hidden", "zeros(hidden, hidden)"},
    {"token_embd_norm.bias", "pooler.dense.bias", "hidden", "unknown(hidden)"},
    {0},
};

static const struct qfs_rule no_head[] = {
    {0},
};

static const struct qfs_rule bert_head[] = {
    LINEAR("cls", "bert.pooler.dense", "hidden", "hidden"),
    LINEAR("cls.output", "classifier", "labels", "hidden"),
    {0},
};

static const struct qfs_rule roberta_head[] = {
    LINEAR("cls", "classifier.dense", "hidden", "hidden"),
    LINEAR("cls.output", "classifier.out_proj", "labels", "hidden"),
    {0},
};

static const struct qfs_rule distilbert_head[] = {
    LINEAR("cls", "pre_classifier", "hidden", "hidden"),
    LINEAR("cls.output", "classifier", "labels", "hidden"),
    {0},
};

static const struct qfs_rule nomic_norm[] = {
    LAYER_NORM("token_embd_norm", "emb_ln"),
    {0},
};

static const struct qfs_rule nomic_layer[] = {
    {"attn_qkv.weight", "attn.Wqkv.weight", "3 * hidden, hidden"},
    {"attn_output.weight", "attn.out_proj.weight", "hidden, hidden"},
    LAYER_NORM("attn_output_norm", "norm1"),
    {"ffn_up.weight", "mlp.fc11.weight", "inner, hidden"},
    {"ffn_gate.weight", "mlp.fc12.weight", "inner, hidden"},
    {"ffn_down.weight", "mlp.fc2.weight", "hidden, inner"},
    LAYER_NORM("layer_output_norm", "norm2"),
    {0},
};

static const struct qfs_value modernbert_values[] = {
    {"activation", "says(hidden_activation, silu) ? 1 : says(hidden_activation, gelu) || "
                   "!has_key(hidden_activation) ? 0 : 2"},
    REQUIRE("says(rope.scaling.type, none) || !has_key(rope.scaling.type)", "its RoPE is scaled"),
    {0},
};

static const struct qfs_rule modernbert_ends[] = {
    {"token_embd.weight", "embeddings.tok_embeddings.weight", "vocabulary, hidden"},
    {"token_embd_norm.weight", "embeddings.norm.weight", "hidden"},
    {"output_norm.weight", "final_norm.weight", "hidden"},
    {0},
};

static const struct qfs_rule modernbert_layer[] = {
    {"attn_norm.weight", "attn_norm.weight", "hidden", .when = "layer > 0"},
    {"attn_qkv.weight", "attn.Wqkv.weight", "3 * hidden, hidden"},
    {"attn_output.weight", "attn.Wo.weight", "hidden, hidden"},
    {"ffn_norm.weight", "mlp_norm.weight", "hidden"},
    {"ffn_up.weight", "mlp.Wi.weight", "2 * inner, hidden"},
    {"ffn_down.weight", "mlp.Wo.weight", "hidden, inner"},
    {0},
};

static const struct qfs_rule modernbert_head[] = {
    {"cls.weight", "head.dense.weight", "hidden, hidden"},
    {"cls.norm.weight", "head.norm.weight", "hidden"},
    LINEAR("cls.output", "classifier", "labels", "hidden"),
    {0},
};

static const struct qfs_setting sizes[] = {
    {"tie_word_embeddings", LITERAL},
    {"num_hidden_layers", COUNT, "layers"},
    {"max_position_embeddings", COUNT, "guess(context)"},
    {"hidden_size", COUNT, "hidden"},
    {"num_attention_heads", COUNT, "heads"},
    {"intermediate_size", COUNT, "inner"},
    {"layer_norm_eps", REAL, "real(attention.layer_norm_epsilon)"},
    {0},
};

static const struct qfs_setting bert[] = {
    {"max_position_embeddings", COUNT, "context + skipped_positions"},
    {"type_vocab_size", COUNT, "types"},
    {"hidden_act", WORD, "gelu"},
    {"position_embedding_type", WORD, "absolute"},
    {0},
};

static const struct qfs_value distilbert_values[] = {
    {"has_types", "0"},
    REQUIRE("near(real(attention.layer_norm_epsilon) * 1000000000000, 1)",
            "it has no token types, and not the epsilon of DistilBERT"),
    {0},
};

static const struct qfs_setting distilbert[] = {
    {"tie_word_embeddings", LITERAL},
    {"n_layers", COUNT, "layers"},
    {"max_position_embeddings", COUNT, "context"},
    {"dim", COUNT, "hidden"},
    {"n_heads", COUNT, "heads"},
    {"hidden_dim", COUNT, "inner"},
    {"activation", WORD, "gelu"},
    {0},
};

static const struct qfs_setting nomic[] = {
    {"type_vocab_size", COUNT, "types"},
    {"hidden_act", WORD, "silu"},

    /* The same, as the published configs spell it and vLLM reads it. */
    {"n_layer", COUNT, "layers"},
    {"n_embd", COUNT, "hidden"},
    {"n_head", COUNT, "heads"},
    {"n_inner", COUNT, "inner"},
    {"n_positions", COUNT, "guess(context)"},
    {"max_trained_positions", COUNT, "guess(context)"},
    {"layer_norm_epsilon", REAL, "real(attention.layer_norm_epsilon)"},
    {"activation_function", WORD, "swiglu"},
    {"rotary_emb_base", REAL, "real(rope.freq_base, 10000)"},
    {"rotary_emb_fraction", LITERAL, "1.0"},
    {"rotary_emb_interleaved", LITERAL, "false"},
    {"rotary_emb_scale_base", LITERAL, "null"},
    {"rotary_scaling_factor", LITERAL, "null"},
    {"qkv_proj_bias", LITERAL, "false"},
    {"mlp_fc1_bias", LITERAL, "false"},
    {"mlp_fc2_bias", LITERAL, "false"},
    {"prenorm", LITERAL, "false"},
    {"causal", LITERAL, "false"},
    {0},
};

static const struct qfs_setting modernbert[] = {
    {"norm_eps", REAL, "real(attention.layer_norm_epsilon)"},
    {"hidden_activation", CHOICE, "activation", .words = "gelu silu"},
    {"local_attention", COUNT, "count(attention.sliding_window, 2 * context)"},
    {"global_attn_every_n_layers", COUNT,
     "window ? count(attention.sliding_window_pattern, 3) : 1"},
    {"global_rope_theta", REAL, "real(rope.freq_base, 10000)"},
    {"local_rope_theta", REAL, "real(rope.freq_base_swa, 10000)"},
    {"cls_token_id", TOKEN, "tokenizer.ggml.bos_token_id"},
    {"sep_token_id", TOKEN, "tokenizer.ggml.seperator_token_id"},
    {"classifier_pooling", CHOICE, "count(classifier.pooling_type, 1) - 1", .words = "mean cls"},
    {"classifier_activation", WORD, "gelu"},
    {0},
};

#define BERT_STACKS(prefix, layers, layer, head)                        \
    STACKS(STACK("", prefix, "1", {words}, {positions}), OUTER({head}), \
           STACK("blk.#.", prefix layers ".layer.#.", "layers", {layer}))

/* Two rows: with a classifier, whose class has the encoder under `prefix`, and without. */
#define BERT(condition, type, class, prefix, own_values, head)                                  \
    {                                                                                           \
        .name = "bert",                                                                         \
        .when = CLASSIFIER " && " condition,                                                    \
        .model_type = (type),                                                                   \
        .class_name = class "ForSequenceClassification",                                        \
        .values = VALUES(encoder, bert_values, own_values, classifier),                         \
        .stacks = BERT_STACKS(prefix, "encoder", bert_layer, head),                             \
        .settings = SETTINGS(tokens, sizes, bert, labels),                                      \
        .rope = ROPE_NONE,                                                                      \
    },                                                                                          \
    {                                                                                           \
        .name = "bert", .when = (condition), .model_type = (type), .class_name = class "Model", \
        .values = VALUES(encoder, bert_values, own_values),                                     \
        .stacks = BERT_STACKS("", "encoder", bert_layer, lost_pooler),                          \
        .settings = SETTINGS(tokens, sizes, bert), .rope = ROPE_NONE,                           \
    }

const struct qfs_architecture qfs_family_bert[] = {
    {
        .name = "bert",
        .when = IS_DISTILLED " && " CLASSIFIER,
        .model_type = "distilbert",
        .class_name = "DistilBertForSequenceClassification",
        .values = VALUES(encoder, bert_values, distilbert_values, classifier),
        .stacks = BERT_STACKS("distilbert.", "transformer", distilbert_layer, distilbert_head),
        .settings = SETTINGS(tokens, distilbert, labels),
        .rope = ROPE_NONE,
    },
    {
        .name = "bert",
        .when = IS_DISTILLED,
        .model_type = "distilbert",
        .class_name = "DistilBertModel",
        .values = VALUES(encoder, bert_values, distilbert_values),
        .stacks = BERT_STACKS("", "transformer", distilbert_layer, no_head),
        .settings = SETTINGS(tokens, distilbert),
        .rope = ROPE_NONE,
    },
    BERT(IS_ROBERTA, "roberta", "Roberta", "roberta.", roberta_values, roberta_head),
    BERT(IS_XLM, "xlm-roberta", "XLMRoberta", "roberta.", roberta_values, roberta_head),
    BERT("1", "bert", "Bert", "bert.", bert_values, bert_head),
    {
        .name = "nomic-bert",
        .model_type = "nomic_bert",
        .class_name = "NomicBertModel",
        .values = VALUES(encoder, fused_qkv),
        .stacks = STACKS(OUTER({words}, {nomic_norm}),
                         STACK("blk.#.", "encoder.layers.#.", "layers", {nomic_layer})),
        .settings = SETTINGS(tokens, sizes, nomic),
    },
    {
        .name = "modern-bert",
        .when = CLASSIFIER,
        .model_type = "modernbert",
        .class_name = "ModernBertForSequenceClassification",
        .values = VALUES(encoder, fused_qkv, modernbert_values, classifier),
        .stacks = STACKS(OUTER({modernbert_ends, .under = "model."}, {modernbert_head}),
                         LAYERS({modernbert_layer})),
        .settings = SETTINGS(tokens, sizes, modernbert, labels),
        .rope = ROPE_BY_SETTINGS,
    },
    {
        .name = "modern-bert",
        .model_type = "modernbert",
        .class_name = "ModernBertModel",
        .values = VALUES(encoder, fused_qkv, modernbert_values),
        .stacks = STACKS(OUTER({modernbert_ends}),
                         STACK("blk.#.", "layers.#.", "layers", {modernbert_layer})),
        .settings = SETTINGS(tokens, sizes, modernbert),
        .rope = ROPE_BY_SETTINGS,
    },
    {0},
};
