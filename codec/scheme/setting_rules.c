#include "codec/scheme/setting_rules.h"

#include <string.h>

#define TYPES                                                                                      \
    "fp4|fp8|fp16|fp32|bf16|bfloat16|float|float16|float32|torch.*|int4|int8|uint4|uint8|nf4|"     \
    "nvfp4|mxfp4|mxfp8|e2m1|e4m3|e4m3fn|e4m3fnuz|e5m2|fp8_e4m3|fp8_e4m3fn|fp8_e5m2|float8_e4m3|"   \
    "float8_e4m3fn|float8_e4m3fnuz|float8_e5m2|e8m0|ue8m0|float-quantized|safetensors|pt|pytorch|" \
    "hf|huggingface|diffusers|mlx|json"

/* The first row that applies counts. A key that has no word of concern needs none. */
static const struct qfs_setting_rule rules[] = {
    /* A scheme reads these, and refuses the values that it cannot honour. */
    {"format|checkpoint_format|is_marlin_format", "gptq|awq|" QFS_AUTO_ROUND, .is_outermost = true},
    {"packing_format", QFS_AUTO_ROUND,
     "auto|auto_round|*:auto_gptq|*:gptq|*:gptqmodel|*:auto_awq|*:awq|*:awq:gemm|*:exllamav2|"
     "*:tritonv2|*:llm_compressor|*:fp8|*:fp8_static|*:fake|*mlx",
     .is_outermost = true},
    {"pack_method", "awq|quark", "reorder|order"},
    {"format|transform_config|sparsity_config", "compressed-tensors", .is_outermost = true},
    {"swap_weight_nibbles", "modelopt*", "true|false", .is_outermost = true},
    {"checkpoint_weight_scale_layout", "modelopt*", "linear|swizzled", .is_outermost = true},
    {"weight_scale_semantics", "fp8", "inverse", .is_outermost = true},
    {"format", "comfyui*", .is_outermost = true},
    {"convrot|convrot_groupsize", "comfyui-int8", .is_outermost = true},
    {"nested_offset", "bitsandbytes-state", .is_outermost = true},
    {"ch_axis", "quark"},

    /* In these only some values leave a layout that the tensors tell. */
    {"format|fmt|qformat_weight", "*fp8|modelopt*|mxfp4|mlx|quark|bitsandbytes*|hqq", TYPES,
     .is_outermost = true},
    {"expert_dtype|store_dtype", NULL, "fp4|mxfp4|nvfp4|fp8|mxfp8|bf16|bfloat16"},
    {"data_type", QFS_AUTO_ROUND,
     "int|int4|int8|*int_sym|*int_asym|fp|fp8*|fp16|float*|bf16|bfloat16|mx_fp*|nv_fp*"},
    {"zero_point", NULL, "true|false|0|" TYPES},
    {"scale_dtype", NULL, "auto|half|f16|f32|" TYPES},
    {"weight_format", NULL, "real_quantized|" TYPES},
    {"r3|r4", "quark", "false"},
    {"sub_block_structure|scale_block_structure|moe_sparsity_config", NULL, ""},
    {"low_nibble_first|lo_first|low_first|row_major", "comfyui-tiled", "false"},
    {"low_nibble_first|lo_first|low_first|row_major", NULL, "true"},
    /* These layouts have the feature, so it is turning it off that departs from them. */
    {"swizzle|swizzled|is_swizzled|is_swizzled_scales|tiled|hi_first|high_nibble_first",
     "comfyui-tiled", "true"},
    {"*swizzl*|*tiled|hi_first|high_first|*nibble*", "comfyui-tiled", ""},
    {"*reorder*|*interleav*", "awq", ""},

    /* These are harmless. */
    {"format", "compressed-tensors"}, /* of a group, which is checked with it */
    {"pack_method|weight_merge_groups", "*fp8"},
    {"packed_modules_mapping|pack_impl|pack_dtype"},
    {"quant_type|quant_type_kwargs", "torchao"}, /* each tensor has its own description */
    {"axis", "hqq"},                             /* likewise */
    {"scaling_layers|rotation_size|optimized_rotation_path",
     "quark"}, /* folded in, unless online */

    {"config_groups|quantized_layers|extra_config|dynamic|dynamic_config|layer_quant_config|"
     "layer_type_quant_config",
     .lists_layers = true},
};

/* A key is matched as "^_its_words_", so an underscore marks the edge of a word. */
static const struct {
    enum qfs_topic topic;
    const char *parts[32];
} vocabulary[] = {
    {QFS_TOPIC_CERTAIN,
     {"nibble", "swizzl", "hadamard", "convrot", "quarot", "spinquant", "svdquant", "^_rotation_",
      "^_packing_"}},
    {QFS_TOPIC_TRANSFORM,
     {"rotat",           "hadamard", "convrot",   "quarot",      "spinquant",    "_rot_",
      "_had_",           "_wht_",    "_fwht_",    "_rht_",       "walsh",        "_givens_",
      "incoheren",       "permut",   "_perm_",    "_transform_", "_transforms_", "_transformed_",
      "_transformation", "_prescal", "_pre_scale"}},
    {QFS_TOPIC_BRANCH,
     {"_lora_", "_loras_", "_eora_", "_svd", "_low_rank", "lowrank", "^_rank_", "_residual_rank",
      "_adapter_"}},
    {QFS_TOPIC_LAYOUT,
     {"_pack_",    "packed_",     "packing_",     "_prepack",    "_repack",       "_bitpack",
      "_tile_",    "_tiles_",     "_tiled_",      "_tiling_",    "layout",        "interleav",
      "transpos",  "shuffl",      "_order_",      "_ordering_",  "_reorder",      "endian",
      "_hi_first", "_high_first", "_msb_",        "_col_major",  "_column_major", "_bitplane",
      "_planar_",  "_scale_file", "_scales_file", "_scale_path", "_scales_path"}},
    {QFS_TOPIC_ARITHMETIC,
     {"_offset", "_codebook", "_lut_", "_exponent_", "_scale_factor_", "_scale_mul", "_scale_bias_",
      "_scale_shift_", "_zero_bias_", "_zero_shift_", "_code_bias_", "_sign_flip", "_signed_",
      "_twos_complement"}},
    {QFS_TOPIC_FORM,
     {"_format_", "_fmt_", "_encoding_", "_semantics_", "_convention_", "_axis_", "_inverse_",
      "_inverted_", "_reciprocal_", "_divide", "_log2_", "_blocked_"}},
    {QFS_TOPIC_SUBJECT,
     {"weight_", "weights_", "scale_", "scales_", "_zero_", "zeros_", "_code_", "_codes_",
      "_checkpoint_", "fp4_", "fp8_", "int4_", "int8_"}},
    {QFS_TOPIC_WEIGHT, {"weight"}},
    {QFS_TOPIC_ACTIVATION, {"_act_", "_activation", "_input_", "_output_", "_softmax_"}},
    {QFS_TOPIC_REMARKS, {"^_meta_", "^_metadata_", "_info_"}},
    {QFS_TOPIC_UNRELATED,
     {"_kv_",        "_kvcache_",    "^_cache_",     "^_calib",   "^_dataset",   "^_observer",
      "^_producer",  "^_provenance", "^_source_",    "^_hessian", "^_imatrix",   "^_search_",
      "^_optimizer", "^_train_",     "^_training_",  "^_eval",    "^_tokenizer", "^_sample",
      "^_log_",      "^_logging_",   "^_modelspec_", "^_ss_",     "^_qfs_"}},
    {QFS_TOPIC_NAMING,
     {"name", "path", "module", "layer", "_block", "ignore", "exclude", "target", "skip", "note",
      "comment", "description", "title", "recipe", "_tag", "_model_", "prompt", "version"}},
};

const struct qfs_setting_rule *qfs_setting_rule_find(const struct qfs_announcement *announcement,
                                                     const char *key, bool is_outermost)
{
    for (const struct qfs_setting_rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        if ((is_outermost || !rule->is_outermost) &&
            (!rule->methods || qfs_announces(announcement, rule->methods)) &&
            qfs_is_one_of(key, rule->keys))
            return rule;
    }
    return NULL;
}

/* Settings may have a million keys, and most parts have a letter that a key lacks. */
static bool has_part(const char *words, const bool *has_letter, const char *part)
{
    const char *at = part;

    while (has_letter[(unsigned char)*at])
        at++;
    return !*at && strstr(words, part);
}

unsigned qfs_topics_of(const char *text, unsigned asked)
{
    g_autofree char *words = g_strconcat("^_", text, "_", NULL);
    bool has_letter[128] = {['^'] = true};
    unsigned topics = 0;

    for (char *at = words + 1; *at; at++) {
        *at = (char)(g_ascii_isalnum(*at) ? g_ascii_tolower(*at) : '_');
        has_letter[(unsigned char)*at] = true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(vocabulary); i++) {
        for (const char *const *part = vocabulary[i].parts;
             *part && (asked & ~topics & vocabulary[i].topic); part++)
            topics |= has_part(words, has_letter, *part) ? vocabulary[i].topic : 0;
    }
    return topics;
}

bool qfs_setting_names_type(const char *text)
{
    return qfs_is_one_of(text, TYPES);
}
