/* Mistral's models since Small 3.1. The earlier ones are Llama to GGUF. */
#include "codec/model/architecture/family/common.h"

static const struct qfs_value ministral_values[] = {
    REQUIRE("says(rope.scaling.type, yarn) && has_key(rope.scaling.original_context_length)",
            "its attention has a temperature, and no original context of YaRN's to go by"),
    {0},
};

static const struct qfs_setting ministral[] = {
    {"rope_scaling.llama_4_scaling_beta", REAL, "real(attention.temperature_scale)"},
    {0},
};

const struct qfs_architecture qfs_family_mistral[] = {
    {
        .name = "mistral3",
        .when = "number(attention.temperature_scale, 0)",
        .model_type = "ministral3",
        .class_name = "Ministral3ForCausalLM",
        .values = VALUES(grouped_heads, woven_heads, ministral_values),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, window, ministral),
    },
    {
        .name = "mistral3",
        .model_type = "mistral",
        .class_name = "MistralForCausalLM",
        .values = VALUES(grouped_heads, woven_heads),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, window),
    },
    {0},
};
