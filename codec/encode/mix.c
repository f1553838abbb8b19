#include "codec/encode/mix.h"

#include "codec/base/text.h"

#include <string.h>

#define GLOBS(...) ((const char *const[]){__VA_ARGS__, NULL})

const struct qfs_mix qfs_mixes[] = {
    {"q2_k", 10, "Q2_K"},
    {"q3_k", 11, "Q3_K"},
    {"q3_k_s", 11, "Q3_K", {{"Q6_K"}}},
    {"q3_k_m", 12, "Q3_K", {{"Q6_K"}, {"Q4_K"}, {"Q4_K"}, {"Q4_K"}, {"Q4_K"}}},
    {"q3_k_l", 13, "Q3_K", {{"Q6_K"}, {"Q5_K"}, {"Q4_K"}, {"Q5_K"}, {"Q5_K"}}},
    {"q4_k", 14, "Q4_K"},
    {"q4_k_s",
     14,
     "Q4_K",
     {{"Q6_K"},
      {"Q5_K", QFS_LAYERS_FIRST_EIGHTH},
      [QFS_ROLE_DOWN] = {"Q5_K", QFS_LAYERS_FIRST_EIGHTH}}},
    {"q4_k_m",
     15,
     "Q4_K",
     {{"Q6_K"},
      {"Q6_K", QFS_LAYERS_ENDS_AND_THIRDS},
      {"Q5_K"},
      [QFS_ROLE_DOWN] = {"Q6_K", QFS_LAYERS_ENDS_AND_THIRDS}}},
    {"q5_k", 16, "Q5_K"},
    {"q5_k_s", 16, "Q5_K", {{"Q6_K"}}},
    {"q5_k_m",
     17,
     "Q5_K",
     {{"Q6_K"},
      {"Q6_K", QFS_LAYERS_ENDS_AND_THIRDS},
      {"Q6_K"},
      [QFS_ROLE_DOWN] = {"Q6_K", QFS_LAYERS_ENDS_AND_THIRDS}}},
    {"q6_k", 18, "Q6_K"},
    {"q4_0", 2, "Q4_0"},
    {"q4_1", 3, "Q4_1"},
    {"q5_0", 8, "Q5_0"},
    {"q5_1", 9, "Q5_1"},
    {"q8_0", 7, "Q8_0"},
    {"tq1_0", 36, "TQ1_0", {{"Q6_K"}}, "Q4_K"},
    {"tq2_0", 37, "TQ2_0", {{"Q6_K"}}, "Q4_K"},
    {"q1_0", 40, "Q1_0", {{"Q6_K"}}, "Q4_K"},
    {"f16", 1, "F16"},
    {0},
};

/* By their names in GGUF, in Hugging Face's models and in moshi. */
static const char *const *const roles[QFS_ROLE_OTHER] = {
    [QFS_ROLE_HEAD] = GLOBS("output.weight", "*lm_head.weight", "*text_linear.weight",
                            "linears.*.weight", "lm.linears.*.weight"),
    [QFS_ROLE_VALUES] = GLOBS("*.attn_v.weight", "*.v_proj.weight"),
    [QFS_ROLE_FUSED_ATTENTION] = GLOBS("*.attn_qkv.weight", "*.qkv_proj.weight", "*.c_attn.weight",
                                       "*.in_proj_weight", "*.in_projs.*.weight"),
    [QFS_ROLE_ATTENTION_OUTPUT] =
        GLOBS("*.attn_output.weight", "*.o_proj.weight", "*.attn.c_proj.weight",
              "*.out_proj.weight", "*.out_projs.*.weight"),
    [QFS_ROLE_DOWN] = GLOBS("*.ffn_down*.weight", "*.down_proj*", "*.w2.weight",
                            "*.mlp.c_proj.weight", "*.linear_out.weight"),
};

static const char *const embeddings[] = {"token_embd.weight", "*embed_tokens.weight", "*wte.weight",
                                         NULL};

/* Where rows are not a whole number of blocks: a type with shorter ones, and no more error. */
static const char *const fallbacks[][2] = {{"Q2_K", "Q4_0"},  {"Q3_K", "Q4_0"}, {"Q4_K", "Q5_0"},
                                           {"Q5_K", "Q5_1"},  {"Q6_K", "Q8_0"}, {"TQ1_0", "Q4_0"},
                                           {"TQ2_0", "Q4_0"}, {"Q1_0", "Q4_0"}};

const struct qfs_mix *qfs_mix_find(const char *name)
{
    for (const struct qfs_mix *mix = qfs_mixes; mix->name; mix++) {
        if (g_str_equal(mix->name, name))
            return mix;
    }
    return NULL;
}

static enum qfs_role role_of(const char *name)
{
    enum qfs_role role = 0;

    while (role < QFS_ROLE_OTHER && !qfs_text_matches(name, roles[role]))
        role++;
    return role;
}

bool qfs_mix_is_head(const char *name)
{
    return role_of(name) == QFS_ROLE_HEAD;
}

bool qfs_mix_is_embedding(const char *name)
{
    return qfs_text_matches(name, embeddings);
}

/* The first part of a name that is a number. */
static uint64_t layer_of(const char *name)
{
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        if (g_ascii_isdigit(dot[1]))
            return MIN(g_ascii_strtoull(dot + 1, NULL, 10), UINT32_MAX);
    }
    return 0;
}

struct qfs_mix_survey qfs_mix_survey(const GPtrArray *tensors)
{
    struct qfs_mix_survey survey = {1};

    for (guint i = 0; i < tensors->len; i++) {
        const char *name = ((const struct qfs_tensor *)tensors->pdata[i])->name;
        enum qfs_role role = role_of(name);

        survey.has_head |= role == QFS_ROLE_HEAD;
        if (role != QFS_ROLE_HEAD && role != QFS_ROLE_OTHER)
            survey.layers = MAX(survey.layers, layer_of(name) + 1);
    }
    return survey;
}

static bool is_among(enum qfs_layers chosen, uint64_t layer, uint64_t layers)
{
    if (chosen == QFS_LAYERS_FIRST_EIGHTH)
        return layer < MAX(layers / 8, 1);
    return chosen == QFS_LAYERS_ALL || layer < layers / 8 || layer >= 7 * layers / 8 ||
           (layer - layers / 8) % 3 == 2;
}

static const struct qfs_dtype *fitting(const char *name, uint64_t row)
{
    const struct qfs_dtype *type = qfs_dtype_by_name(name);

    if (row % type->block_values == 0)
        return type;
    for (size_t i = 0; i < G_N_ELEMENTS(fallbacks); i++) {
        if (g_str_equal(name, fallbacks[i][0]))
            return fitting(fallbacks[i][1], row);
    }
    return qfs_dtype_by_name("F16");
}

const struct qfs_dtype *qfs_mix_choose(const struct qfs_mix *mix, bool pure,
                                       struct qfs_mix_survey survey,
                                       const struct qfs_tensor *matrix)
{
    bool is_embedding = qfs_mix_is_embedding(matrix->name);
    const char *usual = is_embedding && !pure && mix->embedding ? mix->embedding : mix->type;
    enum qfs_role role = !survey.has_head && is_embedding ? QFS_ROLE_HEAD : role_of(matrix->name);
    bool is_better = !pure && role != QFS_ROLE_OTHER && mix->better[role].type &&
                     is_among(mix->better[role].layers, layer_of(matrix->name), survey.layers);

    return fitting(is_better ? mix->better[role].type : usual,
                   matrix->shape.dims[matrix->shape.rank - 1]);
}
