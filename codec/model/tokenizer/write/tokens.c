#include "codec/model/tokenizer/write/tokens.h"

#include "codec/base/limits.h"
#include "codec/base/text.h"
#include "codec/container/gguf_draft.h"
#include "codec/model/tokenizer/spelling.h"

#include <string.h>

/* As llama.cpp's converter has it. Unigram would take padding with a good score for text. */
static const double padding_score = -10000;

/* llama.cpp prints no control token, and its parser of Gemma 4's answers has to see these. */
static const char *const shown[] = {
    "<|channel>",       "<channel|>",       "<|tool_call>", "<tool_call|>",
    "<|tool_response>", "<tool_response|>", "<|\"|>",       NULL,
};

static bool is_byte(const char *text)
{
    return g_str_has_prefix(text, "<0x") && g_ascii_isxdigit(text[3]) &&
           g_ascii_isxdigit(text[4]) && g_str_equal(text + 5, ">");
}

static bool is_word(const char *text)
{
    while (g_unichar_isalnum(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return !*text;
}

static enum qfs_token_type type_of(const struct qfs_original *original,
                                   const struct qfs_dialect *dialect, const struct qfs_entry *entry)
{
    if (!entry->text)
        return QFS_TOKEN_UNUSED;

    /* Unless it is a control token, WordPiece would cut it at its signs before looking it up. */
    if (dialect->kind == QFS_WORDPIECE && entry->type == QFS_TOKEN_USER_DEFINED &&
        !is_word(entry->text))
        return QFS_TOKEN_CONTROL;
    if (!qfs_dialect_marks_spaces(dialect))
        return entry->type;
    if (entry == original->unknown)
        return QFS_TOKEN_UNKNOWN;
    if (dialect->kind == QFS_MARKED_BPE && g_strv_contains(shown, entry->text))
        return QFS_TOKEN_USER_DEFINED;
    return dialect->kind != QFS_UNIGRAM && is_byte(entry->text) ? QFS_TOKEN_BYTE : entry->type;
}

/* g_string_replace() takes time by the square of the length. */
static GString *unmark_spaces(const char *text)
{
    g_auto(GStrv) stretches = g_strsplit(text, QFS_SPACE_MARK, -1);
    g_autofree char *spaced = g_strjoinv(" ", stretches);

    return g_string_new(spaced);
}

static GString *spell(const struct qfs_dialect *dialect, const char *text, enum qfs_token_type type)
{
    /* llama.cpp marks the pieces that begin a word, where WordPiece marks the others. */
    if (dialect->kind == QFS_WORDPIECE && type != QFS_TOKEN_CONTROL) {
        if (g_str_has_prefix(text, QFS_CONTINUATION) && !g_str_equal(text, QFS_CONTINUATION))
            return g_string_new(text + strlen(QFS_CONTINUATION));
        return g_string_append(g_string_new(QFS_SPACE_MARK), text);
    }

    /* It looks for these in a text before it marks the spaces, and prints them as they are. */
    if (qfs_dialect_marks_spaces(dialect) && type == QFS_TOKEN_USER_DEFINED)
        return unmark_spaces(text);
    return g_string_new(text);
}

/* llama.cpp aborts at two tokens with one text. */
static bool fill_and_check(GPtrArray *texts, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(qfs_text_hash, g_str_equal);
    size_t size = 0;

    for (guint id = 0; id < texts->len; id++) {
        const GString *text = texts->pdata[id];

        size += text->len;
        if (text->len > 0 && !g_hash_table_add(seen, text->str))
            return qfs_fail(error, "two of its tokens would both be \"%.100s\" to llama.cpp",
                            text->str);
    }
    for (guint id = 0; id < texts->len; id++) {
        GString *text = texts->pdata[id];

        if (text->len > 0)
            continue;
        g_string_printf(text, "[PAD%u]", id);
        while (g_hash_table_contains(seen, text->str))
            g_string_append_c(text, '_');
        size += text->len;
    }
    return size <= QFS_VOCABULARY_BYTES_MAX ||
           qfs_fail(error, "its tokens are longer in all than the limit of %d bytes",
                    QFS_VOCABULARY_BYTES_MAX);
}

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

bool qfs_write_tokens(struct qfs_container *draft, const struct qfs_original *original,
                      const struct qfs_dialect *dialect, GError **error)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_full(original->count, free_text);
    g_autofree double *types = g_new(double, original->count);
    g_autofree double *scores = g_new(double, original->count);

    for (uint32_t id = 0; id < original->count; id++) {
        const struct qfs_entry *entry = &original->entries[id];
        enum qfs_token_type type = type_of(original, dialect, entry);

        g_ptr_array_add(texts, entry->text ? spell(dialect, entry->text, type) : g_string_new(""));
        types[id] = type;
        scores[id] = entry->text ? entry->score : padding_score;
    }
    if (!fill_and_check(texts, error))
        return false;
    qfs_gguf_set_strings(draft, QFS_TOKENS_KEY, texts);
    qfs_gguf_set_numbers(draft, QFS_TOKEN_TYPES_KEY, QFS_GGUF_I32, types, original->count);
    if (dialect->kind == QFS_SENTENCEPIECE || dialect->kind == QFS_UNIGRAM)
        qfs_gguf_set_numbers(draft, QFS_SCORES_KEY, QFS_GGUF_F32, scores, original->count);
    return true;
}
