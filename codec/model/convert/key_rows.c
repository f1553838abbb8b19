/*
 * The keys that solve.c cannot find: lists, those that several settings decide, and those that only
 * llama.cpp needs, as the rows learn them from shapes. The rows here are like those of settings,
 * with a key of GGUF's in the place of a setting. A LITERAL takes the key away. "=NAME" is no key,
 * but one of the values that are otherwise learnt.
 */
#include "codec/model/convert/converter.h"

#include "codec/model/layout/pattern.h"

#define ROWS(...) ((const struct qfs_setting[]){__VA_ARGS__, {0}})
#define UNLESS_SET(key, kind, formula)          \
    {                                           \
        key, kind, formula, "!has_key(" key ")" \
    }
#define KEY_HEADS "attention.head_count_kv"
#define WINDOWS "attention.sliding_window_pattern"
#define SECTION(index) "given_item(rope_scaling.mrope_section, " #index ")"
#define ATTENDS_WHERE(condition)                                                                  \
    {                                                                                             \
        KEY_HEADS, COUNT, condition " ? given(num_key_value_heads, heads) : 0", .form = PER_LAYER \
    }
#define MAMBAS "mamba mamba2"
#define NEMOTRON_H "nemotron_h nemotron_h_moe"
#define QWEN_HYBRIDS "qwen3next qwen35 qwen35moe"
#define LATENT "deepseek2 deepseek32 glm-dsa"

/* Each applies to the architectures, by their names in GGUF or their model_type, or to all. */
static const struct {
    const char *architectures;
    const struct qfs_setting *rows;
} tables[] = {
    {NULL, ROWS({"attention.causal", FLAG, "0", "!given(is_causal, 1)"})},
    {"bert nomic-bert modern-bert gemma-embedding", ROWS({"attention.causal", FLAG, "0"})},
    {"olmo", ROWS({"attention.layer_norm_epsilon", REAL, "1e-5"})},
    /* llama.cpp would not heed them. */
    {"olmoe lfm2moe", ROWS({"expert_weights_norm", LITERAL}, {"expert_weights_scale", LITERAL})},
    {"distilbert", ROWS({"attention.layer_norm_epsilon", REAL, "1e-12"})},
    {"modern-bert",
     ROWS({"hidden_activation", CHOICE, "given(hidden_activation)", .words = "gelu silu"})},
    {"t5 t5encoder", ROWS(UNLESS_SET("context_length", COUNT, "512"),
                          {"attention.layer_norm_epsilon", REAL, "given(layer_norm_epsilon)"})},
    {"falcon",
     ROWS({KEY_HEADS, COUNT, "given(new_decoder_architecture, 0) ? given(num_kv_heads) : 1"},
          UNLESS_SET("context_length", COUNT, "2048"))},
    {"gemma2 gemma3 gemma-embedding gpt-oss cohere2 olmo3",
     ROWS({WINDOWS, COUNT, "first(!given(layer_types)) + 1",
           "window && given(layer_types, -1) >= 0"})},
    {"gemma3n gemma4 exaone4 olmo3",
     ROWS({WINDOWS, FLAG, "given(layer_types, sliding)", "window", PER_LAYER})},
    {"gemma3 gemma-embedding olmo3 exaone4",
     ROWS({"attention.sliding_window", LITERAL, NULL, "!sum(given(layer_types, 1))"},
          {WINDOWS, LITERAL, NULL, "!window"})},
    /* llama.cpp wants a row of its embeddings for each token. */
    {"gemma3n", ROWS({"=stored_layer_vocabulary", COUNT, "vocabulary"},
                     {"feed_forward_length", COUNT, "inner", .form = PER_LAYER},
                     {"altup.active_idx", COUNT, "given(altup_active_idx)"},
                     {"activation_sparsity_scale", REAL,
                      "normal_quantile(given(activation_sparsity_pattern))", .form = PER_LAYER})},
    {"gemma4", ROWS({"attention.key_length", COUNT, "given(global_head_dim, given(head_dim))"},
                    {"attention.key_length_swa", COUNT, "given(head_dim)"},
                    {"attention.value_length", COUNT, "global_head"},
                    {"attention.value_length_swa", COUNT, "local_head"},
                    {"rope.dimension_count", COUNT, "global_head"},
                    {"rope.dimension_count_swa", COUNT, "local_head"},
                    {"embedding_length_per_layer_input", COUNT, "layer_input"},
                    {"feed_forward_length", COUNT, "inner", .form = PER_LAYER},
                    {KEY_HEADS, COUNT,
                     "!sliding && keys_are_values ? given(num_global_key_value_heads, "
                     "given(num_key_value_heads)) : "
                     "given(num_key_value_heads)",
                     .form = PER_LAYER})},
    {"qwen2vl qwen3vl qwen3vlmoe qwen35 qwen35moe",
     ROWS({"rope.dimension_sections", COUNT, SECTION(0) ", " SECTION(1) ", " SECTION(2) ", 0",
           .form = LIST})},
    {QWEN_HYBRIDS, ROWS({"attention.recurrent_layers", FLAG,
                         "given(layer_types, (layer + 1) % given(full_attention_interval, 4))",
                         .form = PER_LAYER},
                        {"full_attention_interval", COUNT, "first(!linear) + 1"})},
    /* So that a projector can be used with it. */
    {"qwen3vl qwen3vlmoe", ROWS({"n_deepstack_layers", COUNT, "given(deepstack_layers)"})},
    {"qwen35moe",
     ROWS({"original.stacks_experts", FLAG, "1", "size(blk.0.ffn_down_exps.weight, 2) > 1"})},
    {"qwen3vlmoe qwen35moe", ROWS({"=expert_inner", COUNT, "given(moe_intermediate_size)"},
                                  {"original.turns_experts", FLAG, "1",
                                   "size(blk.0.ffn_down_exps.weight, 0) != expert_inner"})},
    {LATENT,
     ROWS({KEY_HEADS, COUNT, "1"}, {"rope.dimension_count", COUNT, "given(qk_rope_head_dim)"},
          {"attention.key_length_mla", COUNT, "given(qk_nope_head_dim) + rope_head"},
          {"attention.value_length_mla", COUNT, "given(v_head_dim)"},
          {"attention.key_length", COUNT, "latent + rope_head"},
          {"attention.value_length", COUNT, "latent"},
          {"expert_shared_count", COUNT, "expert_inner ? shared_inner / expert_inner : 0"},
          {"expert_feed_forward_length", COUNT, "expert_inner ? expert_inner : inner"})},
    {"youtu", ROWS({"leading_dense_block_count", COUNT, "layers"})},
    {"glm4_moe_lite",
     ROWS({"leading_dense_block_count", COUNT, "first(given(mlp_layer_types, layer > 0))"})},
    {"glm-dsa",
     ROWS({"attention.indexer.types", FLAG, "given(indexer_types, 1)", .form = PER_LAYER})},
    {"deepseek_v2", ROWS({"expert_gating_func", COUNT, "1"},
                         {"expert_group_count", LITERAL, NULL, "!given(topk_method, 0)"},
                         {"expert_group_used_count", LITERAL, NULL, "!given(topk_method, 0)"})},
    {"deepseek_v3 glm4_moe_lite deepseek32 glm-dsa glm4moe dots1 minimax-m2 lfm2moe",
     ROWS({"expert_gating_func", COUNT, "2"})},
    {"glm4moe dots1 ernie4_5-moe",
     ROWS({"expert_shared_count", COUNT, "shared_inner / expert_inner"})},
    {"gemma3n gemma4", ROWS({"attention.shared_kv_layers", COUNT, "shared_layers"})},
    {"ernie4_5-moe lfm2moe glm4moe dots1 " LATENT,
     ROWS({"leading_dense_block_count", COUNT, "count(leading_dense_block_count, 0)"})},
    {"hunyuan-moe", ROWS({"expert_used_count", COUNT, "given(moe_topk)"},
                         {"expert_feed_forward_length", COUNT, "inner"},
                         {"expert_shared_feed_forward_length", COUNT, "inner"})},
    {"llama4", ROWS({"interleave_moe_layer_step", COUNT, "step"},
                    {"expert_feed_forward_length", COUNT, "given(intermediate_size)"},
                    {"attention.sliding_window", COUNT, "0", "!sum(given(layer_types, 1))"})},
    {"lfm2 lfm2moe granitemoehybrid", ROWS(ATTENDS_WHERE("given(layer_types)"))},
    {"bamba", ROWS(ATTENDS_WHERE("given(attn_layer_indices)"))},
    {"jamba", ROWS(ATTENDS_WHERE("layer % given(attn_layer_period) == given(attn_layer_offset)"))},
    {NEMOTRON_H, ROWS(ATTENDS_WHERE("given(hybrid_override_pattern) == 1"),
                      {"feed_forward_length", COUNT,
                       "kind == 2 ? inner : kind == 3 ? expert_inner : 0", .form = PER_LAYER},
                      {"attention.layer_norm_rms_epsilon", REAL, "given(layer_norm_epsilon)"},
                      {"rope.scaling.finetuned", FLAG, "0"})},
    {"granite granitemoe bamba", ROWS({"rope.scaling.finetuned", FLAG, "1"})},
    {"granitemoehybrid",
     ROWS({"rope.scaling.finetuned", FLAG, "given(position_embedding_type, 0)"})},
    {"falcon-h1",
     ROWS({"ssm.inner_size", COUNT, "given(mamba_d_ssm, given(mamba_expand) * hidden)"})},
    {MAMBAS, ROWS({"context_length", COUNT, "1048576"}, {"feed_forward_length", COUNT, "0"},
                  {"attention.head_count", COUNT, "0"})},
    {"falcon_mamba", ROWS({"ssm.dt_b_c_rms", FLAG, "1"})},
    {"stablelm", ROWS({"use_parallel_residual", FLAG, "!has(blk.0.ffn_norm.weight)"})},
    {"phi3 phimoe", ROWS({"attention.sliding_window", COUNT, "window"})},
    {NULL, ROWS({"vocab_size", COUNT, "vocabulary"},
                {"expert_group_count", LITERAL, NULL, "!has_key(expert_count)"},
                {"expert_group_used_count", LITERAL, NULL, "!has_key(expert_count)"},
                UNLESS_SET("feed_forward_length", COUNT,
                           "inner ? inner : expert_inner ? expert_inner : shared_inner"),
                {"expert_feed_forward_length", COUNT, "expert_inner", "expert_inner"},
                {"expert_shared_feed_forward_length", COUNT, "shared_inner", "shared_inner"},
                {"attention.value_length", COUNT, "head",
                 "has_key(attention.key_length) && !has_key(attention.value_length)"})},
};

static bool add_number(struct qfs_name_mapper *mapper, const char *formula, GArray *numbers,
                       GError **error)
{
    g_array_set_size(numbers, numbers->len + 1);
    return qfs_name_mapper_number(mapper, formula,
                                  &g_array_index(numbers, double, numbers->len - 1), error);
}

static bool evaluate(struct qfs_name_mapper *mapper, const struct qfs_setting *row, GArray *numbers,
                     GError **error)
{
    g_auto(GStrv) formulas = qfs_formula_split(row->text);
    uint64_t layers = 1;
    bool ok = row->form != PER_LAYER || qfs_name_mapper_layers(mapper, "layers", &layers, error);

    for (; ok && mapper->layer < layers; mapper->layer++) {
        for (char **formula = formulas; ok && *formula; formula++)
            ok = add_number(mapper, *formula, numbers, error);
    }
    mapper->layer = 0;
    return ok;
}

static bool follow(struct qfs_converter *converter, const struct qfs_setting *row, GError **error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(double));
    enum qfs_gguf_type type = row->kind == REAL   ? QFS_GGUF_F32
                              : row->kind == FLAG ? QFS_GGUF_BOOL
                                                  : QFS_GGUF_U32;
    bool holds;

    if (!qfs_name_mapper_holds(&converter->mapper, row->when, &holds, error) ||
        (holds && !evaluate(&converter->mapper, row, numbers, error)))
        return false;
    if (!holds)
        return true;
    if (row->kind == LITERAL) {
        qfs_converter_unset(converter, row->key);
        return true;
    }
    if (row->key[0] == '=') {
        qfs_name_mapper_assume(&converter->mapper, row->key + 1,
                               (uint64_t)CLAMP(g_array_index(numbers, double, 0), 0, INT32_MAX));
        return true;
    }
    if (row->kind == CHOICE) {
        g_auto(GStrv) words = g_strsplit(row->words, " ", 0);

        qfs_converter_set_text(converter, row->key, words[(int)g_array_index(numbers, double, 0)]);
        return true;
    }
    if (row->form == SINGLE)
        return qfs_converter_set(converter, row->key, type, g_array_index(numbers, double, 0),
                                 error);
    return qfs_converter_set_list(converter, row->key, type == QFS_GGUF_U32 ? QFS_GGUF_I32 : type,
                                  numbers, error);
}

bool qfs_converter_add_keys(struct qfs_converter *converter, GError **error)
{
    const struct qfs_architecture *architecture = converter->mapper.architecture;

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const char *names = tables[i].architectures;

        if (names && !qfs_words_include(names, architecture->name) &&
            !qfs_words_include(names, architecture->model_type))
            continue;
        for (const struct qfs_setting *row = tables[i].rows; row->key; row++) {
            if (!follow(converter, row, error))
                return false;
        }
    }
    return true;
}
