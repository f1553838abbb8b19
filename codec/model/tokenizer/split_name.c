#include "codec/model/tokenizer/split_name.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/keys.h"

#include <string.h>

/* A line feed, as byte-level tokens spell it. */
#define LINE_FEED "\u010a"

/* Architectures whose published models all split alike. */
static const struct {
    const char *key, *name;
} by_architecture[] = {
    {"gptoss.block_count", "gpt-4o"},
    {"gpt2.block_count", "gpt-2"},
    {"phi2.block_count", "phi-2"},
    {"gptneox.block_count", "olmo"},
    {"mpt.block_count", "mpt"},
    {"falcon.block_count", "falcon"},
    {"bloom.block_count", "bloom"},
    {"starcoder.block_count", "starcoder"},
    {"starcoder2.block_count", "starcoder"},
    {"refact.block_count", "refact"},
    {"qwen2.block_count", "qwen2"},
    {"qwen2moe.block_count", "qwen2"},
};

/* Llamas that are known by the size of their vocabulary and one token: Llama 3 and Aquila. */
static const struct landmark {
    uint32_t count, id;
    const char *text, *name;
} landmarks[] = {
    {128256, 128009, "<|eot_id|>", "llama-bpe"},
    {100008, 100002, "<|LDWANG|>", "gpt-2"},
};

enum character_class {
    LETTER = 1,
    DIGIT = 2,
    SIGN = 4,
    LINE = 8,
};

static const char *find_architecture(const struct qfs_container *container)
{
    for (size_t i = 0; i < G_N_ELEMENTS(by_architecture); i++) {
        if (qfs_gguf_has(container, by_architecture[i].key))
            return by_architecture[i].name;
    }
    return NULL;
}

/* This and find_gpt2() leave `*name` as it is if they cannot tell. */
static bool find_llama(const struct qfs_container *container, const char **name, GError **error)
{
    if (!qfs_gguf_has(container, "llama.vocab_size") &&
        !qfs_gguf_has(container, "llama.block_count"))
        return true;

    g_autoptr(GPtrArray) tokens = qfs_gguf_strings(container, QFS_TOKENS_KEY, error);

    for (size_t i = 0; tokens && i < G_N_ELEMENTS(landmarks); i++) {
        const struct landmark *landmark = &landmarks[i];

        if (tokens->len == landmark->count &&
            g_str_equal(((GString *)tokens->pdata[landmark->id])->str, landmark->text))
            *name = landmark->name;
    }
    return tokens != NULL;
}

/* Only ASCII counts. An apostrophe at the start may be a contraction's. */
static unsigned classes_in(const char *merge)
{
    unsigned classes = strstr(merge, LINE_FEED) ? LINE : 0;

    for (const char *at = merge + (*merge == '\''); *at; at++)
        classes |= g_ascii_isalpha(*at)   ? LETTER
                   : g_ascii_isdigit(*at) ? DIGIT
                   : g_ascii_ispunct(*at) ? SIGN
                                          : 0;
    return classes;
}

/*
 * Merges are learnt within the pieces of a split. GPT-2's keeps the classes apart, where the later
 * ones let a sign begin a word and end with a line feed. SmolLM's also sets each digit apart.
 */
static bool find_gpt2(const struct qfs_container *container, const char **name, GError **error)
{
    /* Unlike llama.cpp's converter, Ollama's gives these tokens scores. */
    if (!qfs_gguf_has(container, QFS_SCORES_KEY) || !qfs_gguf_has(container, QFS_MERGES_KEY))
        return true;

    g_autoptr(GPtrArray) merges = qfs_gguf_strings(container, QFS_MERGES_KEY, error);
    unsigned seen = 0;

    if (!merges)
        return false;
    for (guint i = 0; i < merges->len; i++) {
        unsigned classes = classes_in(((GString *)merges->pdata[i])->str);

        if (__builtin_popcount(classes) > 1)
            return true;
        seen |= classes;
    }
    *name = seen & DIGIT ? "gpt-2" : "smollm";
    return true;
}

char *qfs_split_name(const struct qfs_container *container, GError **error)
{
    static const char key[] = QFS_SPLIT_KEY;
    const char *found = find_architecture(container);
    g_autofree char *own = NULL;

    if (!qfs_gguf_text_if_any(container, key, &own, error))
        return NULL;
    if (own && !g_str_equal(own, "default"))
        return g_steal_pointer(&own);
    if ((!found && !find_llama(container, &found, error)) ||
        (!found && own && !find_gpt2(container, &found, error)))
        return NULL;
    return found ? g_strdup(found) : qfs_gguf_text(container, key, error);
}
