/* The rows that towers share. Only the files of this folder include it. */
#pragma once

#include "codec/model/vision/joint.h"

/* Until May 2025 the converter gave up and down each other's names. */
#define EXCHANGED "size(v.blk.0.ffn_down.weight, 1) != hidden"

static const struct qfs_value tower_values[] = {
    {"is_tower", "1"},
    {"layers", "count(vision.block_count)"},
    {"hidden", "count(vision.embedding_length)"},
    {"heads", "count(vision.attention.head_count)"},
    {"key_heads", "heads"},
    {"head", "hidden / heads"},
    {"text_hidden", "count(vision.projection_dim)"},
    {"image", "count(vision.image_size)"},
    {"patch", "count(vision.patch_size)"},
    {"gelu", "flag(use_gelu, 0)"},
    {"silu", "flag(use_silu, 0)"},
    REQUIRE("hidden % heads == 0", "its width does not divide among its heads"),
    REQUIRE("!(gelu && silu)", "it names two activations"),
    {0},
};

static const struct qfs_setting tower_sizes[] = {
    {"vision_config.hidden_size", COUNT, "hidden"},
    {"vision_config.intermediate_size", COUNT, "inner"},
    {"vision_config.num_hidden_layers", COUNT, "layers"},
    {"vision_config.num_attention_heads", COUNT, "heads"},
    {"vision_config.image_size", COUNT, "image"},
    {"vision_config.patch_size", COUNT, "patch"},
    {0},
};

#define COLOURS(key) "item(" key ", 0), item(" key ", 1), item(" key ", 2)"

static const struct qfs_setting colours[] = {
    {"preprocessor_config.image_mean", REAL, COLOURS("vision.image_mean"), .form = LIST},
    {"preprocessor_config.image_std", REAL, COLOURS("vision.image_std"), .form = LIST},
    {0},
};

/* As in the published checkpoints of Llava's kind. */
static const struct qfs_prefix under_language_model[] = {
    {"", "language_model."},
    {0},
};
