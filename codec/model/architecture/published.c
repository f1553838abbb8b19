#include "codec/model/architecture/published.h"

#include "codec/container/gguf_field.h"

#include <math.h>

enum {
    SIGNS_MAX = 6,
};

/* A key whose value lies within limits. One that is missing counts as 0. */
struct sign {
    const char *key;
    double least, most;
};

#define IS(key, value)    \
    {                     \
        key, value, value \
    }

static const struct fact {
    const char *architecture;
    const char *key;
    double value;
    struct sign signs[SIGNS_MAX];
    bool is_for_ollama; /* it holds only of files that Ollama converted */
    bool corrects;      /* it holds even if the file has the key */
} facts[] = {
    /* Mistral 7B v0.1. Later ones have no window, and a RoPE base of a million. */
    {"llama",
     "attention.sliding_window",
     4096,
     {IS("embedding_length", 4096),
      IS("feed_forward_length", 14336),
      IS("expert_count", 0),
      {"context_length", 4097, 32768},
      {"rope.freq_base", 0, 10000},
      {"rope.scaling.factor", 0, 1}}},

    /* Phi-3 mini and medium 4K, from before the converter wrote the window. */
    {"phi3",
     "attention.sliding_window",
     2047,
     {IS("context_length", 4096), {"embedding_length", 3072, 5120}}},

    /* Phi-3.5-MoE has a gain of its own, and the converter works out that of Phi-3. */
    {"phimoe",
     "rope.scaling.attn_factor",
     1.243163121016122,
     {IS("embedding_length", 4096),
      IS("context_length", 131072),
      {"rope.scaling.attn_factor", 1.19, 1.191}},
     .corrects = true},

    /* Falcon 2 11B and Stable Code 3B. The converter writes no RoPE base for their kinds. */
    {"falcon",
     "rope.freq_base",
     500042,
     {IS("embedding_length", 4096), IS("attention.head_count", 32),
      IS("attention.head_count_kv", 8)}},
    {"stablelm",
     "rope.freq_base",
     1e6,
     {IS("embedding_length", 2560), IS("context_length", 16384)}},

    /* The 27B Gemmas, with any number of layers. */
    {"gemma2",
     "query_pre_attn_scalar",
     144,
     {IS("embedding_length", 4608), IS("attention.head_count", 32)}},
    {"gemma3",
     "query_pre_attn_scalar",
     168,
     {IS("embedding_length", 5376), IS("attention.head_count", 32)}},

    /* DeepSeek V2 and V3, from before the converter wrote the groups of experts. */
    {"deepseek2", "expert_group_count", 8, {IS("embedding_length", 5120), IS("expert_count", 160)}},
    {"deepseek2",
     "expert_group_used_count",
     3,
     {IS("embedding_length", 5120), IS("expert_count", 160), IS("expert_group_count", 8)}},
    {"deepseek2", "expert_group_count", 8, {IS("embedding_length", 7168), IS("expert_count", 256)}},
    {"deepseek2",
     "expert_group_used_count",
     4,
     {IS("embedding_length", 7168), IS("expert_count", 256), IS("expert_group_count", 8)}},

    /* Kimi K2, from before it wrote YaRN's limits. */
    {"deepseek2",
     "rope.scaling.yarn_beta_fast",
     1,
     {IS("embedding_length", 7168), IS("expert_count", 384)}},

    /* Ollama leaves these to its own defaults. All but the 1B model and smaller scale their RoPE.
     */
    {"gemma3", "attention.layer_norm_rms_epsilon", 1e-6, .is_for_ollama = true},
    {"gemma3", "rope.freq_base", 1e6, .is_for_ollama = true},
    {"gemma3", "rope.scaling.factor", 8, {{"context_length", 131072, INFINITY}}, true},
    {"gemma3", "rope.scaling.factor", 8, {IS("block_count", 34)}, true},
    {"gemma3", "rope.scaling.factor", 8, {IS("block_count", 48)}, true},
    {"gemma3", "rope.scaling.factor", 8, {IS("block_count", 62)}, true},

    /* Its first file of the 1B model has Gemma 2's cap. */
    {"gemma3",
     "final_logit_softcapping",
     0,
     {IS("block_count", 26), IS("final_logit_softcapping", 30)},
     .is_for_ollama = true,
     .corrects = true},
};

/* Ollama tells its own files by such signs too. */
bool qfs_published_is_from_ollama(const struct qfs_keys *keys)
{
    return qfs_keys_has(keys, "rope.global.freq_base") ||
           qfs_keys_has(keys, "rope.local.freq_base") ||
           qfs_keys_has(keys, "mm.tokens_per_image") || qfs_keys_has(keys, "attention.head_dim") ||
           !qfs_keys_has(keys, "attention.layer_norm_rms_epsilon") ||
           qfs_gguf_has(keys->container, "tokenizer.ggml.add_padding_token") ||
           qfs_gguf_has(keys->container, "tokenizer.ggml.add_unknown_token");
}

static bool holds(const struct fact *fact, const struct qfs_keys *keys)
{
    if (!g_str_equal(fact->architecture, keys->architecture) ||
        (fact->is_for_ollama && !qfs_published_is_from_ollama(keys)) ||
        (!fact->corrects && qfs_keys_has(keys, fact->key)))
        return false;
    for (int i = 0; i < SIGNS_MAX && fact->signs[i].key; i++) {
        double value = qfs_keys_peek(keys, fact->signs[i].key);

        if (!(value >= fact->signs[i].least && value <= fact->signs[i].most))
            return false;
    }
    return true;
}

void qfs_published_assume(struct qfs_keys *keys)
{
    for (const struct fact *fact = facts; fact < facts + G_N_ELEMENTS(facts); fact++) {
        if (holds(fact, keys))
            g_hash_table_insert(keys->assumed, (char *)fact->key, (double *)&fact->value);
    }
}
