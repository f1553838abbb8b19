/* The rows that decoders with LayerNorm share. Only the files of this folder include it. */
#pragma once

#include "codec/model/architecture/family/common.h"

#define EPSILON "real(attention.layer_norm_epsilon)"

static const struct qfs_value layer_norms[] = {
    {"rms_norms", "0"},
    {0},
};

/* For a class that has no setting for the size of a head. */
static const struct qfs_value square_attention[] = {
    REQUIRE("queries == hidden", "its attention heads do not add up to its hidden size"),
    {0},
};

static const struct qfs_rule final_norm_bias[] = {
    {"output_norm.bias", "model.norm.bias", "hidden"},
    {0},
};

static const struct qfs_rule norm_biases[] = {
    {"attn_norm.bias", "input_layernorm.bias", "hidden"},
    {"ffn_norm.bias", "post_attention_layernorm.bias", "hidden"},
    {0},
};

/* Attention and the MLP run side by side, on the output of one norm. */
static const struct qfs_rule sole_norm[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden"},
    {0},
};

static const struct qfs_rule sole_norm_bias[] = {
    {"attn_norm.bias", "input_layernorm.bias", "hidden"},
    {0},
};

static const struct qfs_setting layer_norm_eps[] = {
    {"layer_norm_eps", REAL, EPSILON},
    {0},
};
