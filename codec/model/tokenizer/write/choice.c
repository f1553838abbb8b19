#include "codec/model/tokenizer/write/choice.h"

#include "codec/model/tokenizer/write/pattern.h"
#include "codec/model/tokenizer/write/ranks.h"
#include "codec/model/tokenizer/write/read.h"

#include <string.h>

static const struct qfs_dialect *fail_steps(GError **error)
{
    return qfs_null(
        qfs_fail(error, "its tokenizer prepares text in a way that llama.cpp does not"));
}

static const struct qfs_dialect *fail_split(GError **error)
{
    return qfs_null(
        qfs_fail(error, "its tokenizer splits text in a way that llama.cpp has no name for"));
}

static const struct qfs_dialect *fail_merges(GError **error)
{
    return qfs_null(qfs_fail(error, "its tokenizer joins pieces in a way that llama.cpp does not"));
}

static bool splits_alike(const struct qfs_dialect *dialect, const GPtrArray *splits)
{
    if (dialect->kind != QFS_BYTE_LEVEL || g_strv_length((char **)dialect->splits) != splits->len)
        return false;
    for (guint i = 0; i < splits->len; i++) {
        g_autofree char *ours = qfs_pattern_key(dialect->splits[i]);
        g_autofree char *theirs = qfs_pattern_key(splits->pdata[i]);

        if (g_strcmp0(ours, theirs) != 0)
            return false;
    }
    return true;
}

/* These two do not change llama.cpp's ids, but tell the names of one split apart. */
static int likeness(const struct qfs_dialect *dialect, const struct qfs_original *original)
{
    return (dialect->composes == !!(original->steps.taken & QFS_STEP_COMPOSE)) +
           (dialect->adds_separator == !!original->frame.between);
}

static const struct qfs_dialect *find_split(const struct qfs_original *original, bool whole_words)
{
    const struct qfs_dialect *best = NULL;
    const struct qfs_dialect *row;

    for (size_t i = 0; (row = qfs_dialect_by_split(i)); i++) {
        if (row->whole_words == whole_words && splits_alike(row, original->steps.splits) &&
            (!best || likeness(row, original) > likeness(best, original)))
            best = row;
    }
    return best;
}

static const struct qfs_dialect *choose_byte_level(const struct qfs_original *original,
                                                   GError **error)
{
    const struct qfs_dialect *exact = find_split(original, original->whole_words);
    const struct qfs_dialect *other = find_split(original, !original->whole_words);

    /* An earlier row has an older name, which more programs know: gpt-oss is given "gpt-4o". */
    bool wants_other = other && (!exact || (original->whole_words && other < exact));

    if (wants_other && qfs_ranks_reach_all(original))
        return other;
    if (exact)
        return exact;
    return other ? fail_merges(error) : fail_split(error);
}

static bool has_inner_mark(const char *text)
{
    return strstr(g_utf8_next_char(text), QFS_SPACE_MARK) != NULL;
}

static bool crosses_lines(const char *text)
{
    return strchr(text, '\n') && text[strspn(text, "\n")];
}

static bool is_of_word(const char *at)
{
    gunichar character = g_utf8_get_char(at);

    return g_unichar_isalnum(character) || g_unichar_ismark(character) || character == '_';
}

static bool crosses_words(const char *text)
{
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        if (is_of_word(at) != is_of_word(text))
            return true;
    }
    return false;
}

static bool any_token(const struct qfs_original *original, bool test(const char *))
{
    for (uint32_t id = 0; id < original->count; id++) {
        if (original->entries[id].type == QFS_TOKEN_NORMAL && test(original->entries[id].text))
            return true;
    }
    return false;
}

/* llama.cpp does not cut a text at its marks, which is all one unless a token spans such a cut. */
static bool needs_cuts(const struct qfs_original *original)
{
    return (original->steps.taken & QFS_STEP_CUT_AT_MARKS) && any_token(original, has_inner_mark);
}

/* With stored merges, llama.cpp adds no space, and takes each line by itself. */
static const struct qfs_dialect *with_stored_merges(const struct qfs_original *original)
{
    if (original->steps.prefix != QFS_PREFIX_NEVER || any_token(original, crosses_lines))
        return NULL;
    return qfs_dialect_named(original->frame.first ? "gemma4" : "sarvam-moe");
}

static const struct qfs_dialect *choose_marked(struct qfs_original *original,
                                               const char *architecture, GError **error)
{
    if (needs_cuts(original))
        return fail_split(error);
    if (!qfs_original_find(original, "<0x80>"))
        return qfs_null(
            qfs_fail(error, "its tokenizer lacks the byte tokens that llama.cpp needs"));
    if (original->algorithm == QFS_BY_SCORES)
        return qfs_dialect_named("llama");
    if (original->whole_words && !qfs_ranks_reach_all(original))
        return fail_merges(error);

    const struct qfs_dialect *stored = with_stored_merges(original);

    if (stored && g_str_has_prefix(architecture, "gemma4"))
        return stored;
    if (qfs_read_scores(original) || qfs_ranks_to_scores(original))
        return qfs_dialect_named("llama");
    return stored ? stored : fail_merges(error);
}

/* Composing is let pass, though llama.cpp never does it: nearly all text is composed already. */
static const struct qfs_dialect *choose_bpe(struct qfs_original *original, const char *architecture,
                                            GError **error)
{
    const struct qfs_steps *steps = &original->steps;

    if (qfs_steps_are(steps, QFS_STEP_MARK_SPACES, QFS_STEP_COMPOSE | QFS_STEP_CUT_AT_MARKS))
        return choose_marked(original, architecture, error);
    if (steps->prefix != QFS_PREFIX_NEVER)
        return fail_steps(error);
    if (qfs_steps_are(steps, QFS_STEP_BYTES, QFS_STEP_COMPOSE | QFS_STEP_PATTERNS))
        return choose_byte_level(original, error);
    if (!qfs_steps_are(steps, QFS_STEP_WORDS, QFS_STEP_COMPOSE | QFS_STEP_LOWER_CASE) ||
        original->whole_words)
        return fail_steps(error);

    /* llama.cpp cuts at white space alone, and not between a word and a sign. */
    return any_token(original, crosses_words) ? fail_split(error) : qfs_dialect_named("whitespace");
}

static const struct qfs_dialect *choose_unigram(const struct qfs_original *original, GError **error)
{
    const struct qfs_steps *steps = &original->steps;
    unsigned optional = QFS_STEP_COMPOSE | QFS_STEP_MAP | QFS_STEP_CUT_AT_MARKS |
                        QFS_STEP_COLLAPSE_SPACES |
                        (steps->taken & QFS_STEP_COLLAPSE_SPACES ? QFS_STEP_TRIM : 0);

    if (!qfs_steps_are(steps, QFS_STEP_MARK_SPACES, optional))
        return fail_steps(error);
    if (steps->map &&
        !qfs_is_character_map(g_bytes_get_data(steps->map, NULL), g_bytes_get_size(steps->map)))
        return qfs_null(qfs_fail(error, "its tokenizer's map of characters is damaged"));
    return needs_cuts(original) ? fail_split(error) : qfs_dialect_named("t5");
}

static const struct qfs_dialect *choose_wordpiece(const struct qfs_original *original,
                                                  GError **error)
{
    if (original->steps.prefix != QFS_PREFIX_NEVER ||
        !qfs_steps_are(&original->steps, QFS_STEP_BERT_CLEAN | QFS_STEP_BERT_WORDS,
                       QFS_STEP_COMPOSE | QFS_STEP_LOWER_CASE | QFS_STEP_STRIP_ACCENTS))
        return fail_steps(error);
    if (!original->frame.first || !original->frame.last)
        return qfs_null(
            qfs_fail(error, "its tokenizer lacks the tokens that llama.cpp puts around a text"));
    return qfs_dialect_named("bert");
}

const struct qfs_dialect *qfs_choose_dialect(struct qfs_original *original,
                                             const char *architecture, GError **error)
{
    if (original->algorithm == QFS_BY_MERGES || original->algorithm == QFS_BY_SCORES)
        return choose_bpe(original, architecture, error);
    if (!original->unknown || !original->unknown->text)
        return qfs_null(qfs_fail(error, "its tokenizer has no token for what is unknown"));
    return original->algorithm == QFS_BY_UNIGRAM ? choose_unigram(original, error)
                                                 : choose_wordpiece(original, error);
}
