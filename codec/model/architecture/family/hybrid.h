/* The rows of models whose layers have Mamba's mixer, or a convolution, and perhaps attention. */
#pragma once

#include "codec/model/architecture/family/common.h"

/* A layer without attention has 0 key heads. */
static const struct qfs_value some_attention[] = {
    {"own_key_heads", "item(attention.head_count_kv, layer, heads)"},
    {"attends", "own_key_heads != 0"},
    {"key_heads", "sum(attends) ? same(own_key_heads) : heads"},
    {"has_attention_bias", "sum(has(blk.#.attn_q.bias))"},
    {0},
};

static const struct qfs_value state_space[] = {
    {"state", "count(ssm.state_size)"},
    {"kernel", "count(ssm.conv_kernel)"},
    {"mixed", "count(ssm.inner_size)"},
    {"has_mixers", "sum(has(blk.#.ssm_in.weight))"},
    {"has_convolution_bias", "sum(has(blk.#.ssm_conv1d.bias))"},
    {"has_projection_bias", "sum(has(blk.#.ssm_in.bias))"},
    {"has_output_bias", "has_projection_bias"},

    /* Only in the first Mamba. */
    {"step_rank", "count(ssm.time_step_rank)"},

    /* Only in the second. */
    {"mixer_heads", "count(ssm.time_step_rank)"},
    {"groups", "count(ssm.group_count)"},
    {"convolved", "mixed + 2 * groups * state"},
    {"has_mixer_norm", "1"},
    {0},
};

static const struct qfs_value grouped_states[] = {
    REQUIRE("mixed % mixer_heads == 0", "its \"*.ssm.inner_size\" does not divide among its heads"),
    REQUIRE("mixer_heads % groups == 0", "its heads do not divide among its \"*.ssm.group_count\""),
    {0},
};

/* The two mixers go under "mixer." or "mamba.". */
static const struct qfs_rule mamba_mixer[] = {
    {"ssm_in.weight", "in_proj.weight", "2 * mixed, hidden"},
    {"ssm_in.bias", "in_proj.bias", "2 * mixed", .when = "has_projection_bias"},
    {"ssm_conv1d.weight", "conv1d.weight", "mixed, kernel", "reshape(mixed, 1, kernel)"},
    {"ssm_conv1d.bias", "conv1d.bias", "mixed", .when = "has_convolution_bias"},
    {"ssm_x.weight", "x_proj.weight", "step_rank + 2 * state, mixed"},
    {"ssm_dt.weight", "dt_proj.weight", "mixed, step_rank"},
    {"ssm_dt.bias", "dt_proj.bias", "mixed"},
    {"ssm_a", "A_log", "mixed, state", "log_negated"},
    {"ssm_d", "D", "mixed"},
    {"ssm_out.weight", "out_proj.weight", "hidden, mixed"},
    {"ssm_out.bias", "out_proj.bias", "hidden", .when = "has_output_bias"},
    {0},
};

static const struct qfs_rule mamba2_mixer[] = {
    {"ssm_in.weight", "in_proj.weight", "mixed + convolved + mixer_heads, hidden"},
    {"ssm_in.bias", "in_proj.bias", "mixed + convolved + mixer_heads",
     .when = "has_projection_bias"},
    {"ssm_conv1d.weight", "conv1d.weight", "convolved, kernel", "reshape(convolved, 1, kernel)"},
    {"ssm_conv1d.bias", "conv1d.bias", "convolved", .when = "has_convolution_bias"},
    {"ssm_dt.bias", "dt_bias", "mixer_heads"},
    {"ssm_a", "A_log", "mixer_heads, 1", "log_negated, reshape(mixer_heads)"},
    {"ssm_d", "D", "mixer_heads, 1", "reshape(mixer_heads)"},
    {"ssm_norm.weight", "norm.weight", "groups, mixed / groups", "reshape(mixed)",
     "has_mixer_norm"},
    {"ssm_out.weight", "out_proj.weight", "hidden, mixed"},
    {"ssm_out.bias", "out_proj.bias", "hidden", .when = "has_output_bias"},
    {0},
};

static const struct qfs_rule backbone[] = {
    {"token_embd.weight", "backbone.embeddings.weight", "vocabulary, hidden"},
    {"output_norm.weight", "backbone.norm_f.weight", "hidden"},
    {0},
};

#define BACKBONE_LAYERS(...) STACK("blk.#.", "backbone.layers.#.", "layers", __VA_ARGS__)

static const struct qfs_rule backbone_norm[] = {
    {"attn_norm.weight", "norm.weight", "hidden"},
    {0},
};

/* Each mixer has these under one of two spellings. */
static const struct qfs_setting mixer_settings[] = {
    {"conv_kernel", COUNT, "kernel"},
    {"use_conv_bias", FLAG, "has_convolution_bias"},
    {"use_bias", FLAG, "has_projection_bias"},
    {0},
};

static const struct qfs_setting prefixed_mixer_settings[] = {
    {"mamba_d_conv", COUNT, "kernel"},
    {"mamba_d_state", COUNT, "state"},
    {"mamba_conv_bias", FLAG, "has_convolution_bias", "has_mixers"},
    {"mamba_proj_bias", FLAG, "has_projection_bias", "has_mixers"},
    {0},
};

static const struct qfs_setting prefixed_mixer_heads[] = {
    {"mamba_n_heads", COUNT, "mixer_heads"},
    {"mamba_d_head", COUNT, "mixed / mixer_heads"},
    {"mamba_n_groups", COUNT, "groups"},
    {"attention_bias", FLAG, "has_attention_bias"},
    {0},
};

static const struct qfs_setting prefixed_expansion[] = {
    {"mamba_expand", COUNT, "mixed / hidden"},
    {0},
};
