/*
 * What a model's config and tensors tell of its layout. No writer records what it rearranged, so
 * wherever a shape can tell, the shape decides.
 */
#pragma once

#include "codec/model/model.h"

struct qfs_clues {
    const cJSON *config;
    const cJSON *text_config;     /* the config itself, if it has none */
    const char *type, *text_type; /* the model_type of each; may be NULL */
    bool is_from_mlx;
    bool has_moved_conv1d;  /* MLX shifts norms if and only if it has moved these */
    bool has_packed_layers; /* GPTQ's or AWQ's */
    bool is_repacked;       /* by llm-compressor */
    bool is_text_only;      /* its names are those of a language model within a larger one */
    bool has_vision, has_audio;
    bool asks_attention_bias, asks_mlp_bias;
    uint64_t conv1d_width; /* of the hidden state, in the models that have such layers */
    /* Whether Conv1D matrices whose own shapes cannot tell are transposed: plain and quantized. */
    bool conv1d_is_transposed[2];
};

/* `config` is the model's, and may be NULL. */
struct qfs_clues qfs_clues_find(const struct qfs_model *model, const cJSON *config);

/* Conditions for rules. */
typedef bool qfs_clue_fn(const struct qfs_clues *clues, const struct qfs_tensor *tensor);

qfs_clue_fn qfs_is_square;
qfs_clue_fn qfs_is_scalar;
qfs_clue_fn qfs_is_expert_stack;
qfs_clue_fn qfs_is_quantized_stack; /* by MLX */
qfs_clue_fn qfs_is_from_mlx;
qfs_clue_fn qfs_is_repacked;
qfs_clue_fn qfs_is_convolution;
qfs_clue_fn qfs_has_channels_last; /* a depthwise convolution in one dimension, or a square one */
qfs_clue_fn qfs_is_shifted_norm;
qfs_clue_fn qfs_is_transposed_conv1d;

/* For a bias of the language model that packing added: always, or unless the config asks for it. */
qfs_clue_fn qfs_is_added_bias;
qfs_clue_fn qfs_is_unasked_bias;
