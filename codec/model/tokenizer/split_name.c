#include "codec/model/tokenizer/split_name.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/keys.h"

#include <string.h>

/* A line feed, as byte-level tokens spell it. */
#define LINE_FEED "\u010a"

enum {
    LLAMA3_TOKENS = 128256,
    LLAMA3_END_OF_TURN = 128009,
};

enum character_class {
    LETTER = 1,
    DIGIT = 2,
    SIGN = 4,
    LINE = 8,
};

/* These two leave `*name` as it is if they cannot tell. */
static bool find_llama3(const struct qfs_container *container, const char **name, GError **error)
{
    if (qfs_gguf_count(container, "llama.vocab_size", 0) != LLAMA3_TOKENS)
        return true;

    g_autoptr(GPtrArray) tokens = qfs_gguf_strings(container, QFS_TOKENS_KEY, error);

    if (tokens && tokens->len == LLAMA3_TOKENS &&
        g_str_equal(((GString *)tokens->pdata[LLAMA3_END_OF_TURN])->str, "<|eot_id|>"))
        *name = "llama-bpe";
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
    static const char key[] = "tokenizer.ggml.pre";
    const char *found = qfs_gguf_has(container, "gptoss.block_count") ? "gpt-4o" : NULL;
    g_autofree char *own = NULL;

    if (!qfs_gguf_text_if_any(container, key, &own, error))
        return NULL;
    if (own && !g_str_equal(own, "default"))
        return g_steal_pointer(&own);
    if ((!found && !find_llama3(container, &found, error)) ||
        (!found && own && !find_gpt2(container, &found, error)))
        return NULL;
    return found ? g_strdup(found) : qfs_gguf_text(container, key, error);
}
