/* Seed-OSS. */
#include "codec/model/architecture/family/common.h"

#define OUTPUT_BIAS "has(blk.0.attn_output.bias)"

static const struct qfs_rule seed_norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden"},
    {"post_attention_norm.weight", "post_attention_layernorm.weight", "hidden"},
    {0},
};

static const struct qfs_setting seed[] = {
    {"attention_out_bias", FLAG, OUTPUT_BIAS},
    {"mlp_bias", FLAG, MLP_BIAS},
    {0},
};

const struct qfs_architecture qfs_family_seed[] = {
    {
        .name = "seed_oss",
        .model_type = "seed_oss",
        .class_name = "SeedOssForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({seed_norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, OUTPUT_BIAS}, {mlp}, {mlp_biases, MLP_BIAS})),
        .settings = SETTINGS(tokens, decoder, swiglu, attention_bias, seed),
    },
    {0},
};
