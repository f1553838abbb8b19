#include "codec/model/tokenizer/merges.h"

#include "codec/container/gguf_field.h"

#include <math.h>
#include <string.h>

static bool is_usable(const struct qfs_token *token)
{
    return token && token->type != QFS_TOKEN_UNUSED;
}

/* A merge of or into what is no token can never apply, and would make loaders refuse the rest. */
static void add_stored(GArray *merges, const struct qfs_vocabulary *vocabulary, GString *pair)
{
    const char *space = memchr(pair->str, ' ', pair->len);

    if (!space)
        return;

    size_t cut = (size_t)(space - pair->str);

    g_string_erase(pair, (gssize)cut, 1);

    struct qfs_merge merge = {
        .left = qfs_vocabulary_find(vocabulary, pair->str, cut),
        .right = qfs_vocabulary_find(vocabulary, pair->str + cut, pair->len - cut),
    };

    if (is_usable(merge.left) && is_usable(merge.right) &&
        is_usable(qfs_vocabulary_find(vocabulary, pair->str, pair->len)))
        g_array_append_val(merges, merge);
}

static bool read_stored(GArray *merges, const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GPtrArray) pairs = qfs_gguf_strings(vocabulary->container, QFS_MERGES_KEY, error);

    for (guint i = 0; pairs && i < pairs->len; i++)
        add_stored(merges, vocabulary, pairs->pdata[i]);
    return pairs != NULL;
}

/* A file converted without its tokenizer.model has one score for all. */
static bool tell_apart(const GArray *scores, const struct qfs_vocabulary *vocabulary)
{
    const double *last = NULL;

    for (uint32_t id = 0; id < scores->len; id++) {
        if (vocabulary->tokens[id].type != QFS_TOKEN_NORMAL)
            continue;
        if (last && *last != g_array_index(scores, double, id))
            return true;
        last = &g_array_index(scores, double, id);
    }
    return false;
}

/* The result is empty if the file has no scores of any use. */
static GArray *read_scores(const struct qfs_vocabulary *vocabulary, GError **error)
{
    if (!qfs_gguf_has(vocabulary->container, QFS_SCORES_KEY))
        return g_array_new(FALSE, FALSE, sizeof(double));

    g_autoptr(GArray) scores = qfs_vocabulary_scores(vocabulary, error);

    if (scores && !tell_apart(scores, vocabulary))
        g_array_set_size(scores, 0);
    return g_steal_pointer(&scores);
}

/* SentencePiece takes user-defined pieces before all others, and numbers the rest best first. */
static double score_of(const struct qfs_token *token, const GArray *scores)
{
    if (token->type == QFS_TOKEN_USER_DEFINED)
        return INFINITY;

    double score = scores->len ? g_array_index(scores, double, token->id) : -(double)token->id;

    return isnan(score) ? -INFINITY : score;
}

static bool is_piece(const struct qfs_token *token)
{
    return token && (token->type == QFS_TOKEN_NORMAL || token->type == QFS_TOKEN_USER_DEFINED);
}

/* g_utf8_strlen() would stop at a NUL. */
static uint32_t length_of(const GString *text)
{
    uint32_t length = 0;

    for (const char *at = text->str; at < text->str + text->len; at = g_utf8_next_char(at))
        length++;
    return length;
}

static void add_splits(GArray *merges, const struct qfs_vocabulary *vocabulary, const GString *text,
                       double score)
{
    uint32_t length = length_of(text);
    const char *at = text->str;

    for (uint32_t before = 1; before < length; before++) {
        at = g_utf8_next_char(at);

        size_t cut = (size_t)(at - text->str);
        const struct qfs_token *left = qfs_vocabulary_find(vocabulary, text->str, cut);
        const struct qfs_token *right =
            is_piece(left) ? qfs_vocabulary_find(vocabulary, at, text->len - cut) : NULL;

        if (is_piece(right))
            g_array_append_vals(
                merges, &(struct qfs_merge){left, right, score, before, length - before}, 1);
    }
}

static int compare_merges(const void *left, const void *right)
{
    const struct qfs_merge *a = left;
    const struct qfs_merge *b = right;

    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    if (a->left_length != b->left_length)
        return a->left_length < b->left_length ? 1 : -1;
    return (a->right_length < b->right_length) - (a->right_length > b->right_length);
}

/*
 * SentencePiece has no merges: it joins whichever neighbours make the piece with the best score.
 * So every way to cut a piece into two others is a merge, ranked by that score.
 */
static bool derive(GArray *merges, const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GArray) scores = read_scores(vocabulary, error);
    uint64_t work = 0;

    if (!scores)
        return false;
    for (uint32_t id = 0; id < vocabulary->count; id++) {
        const struct qfs_token *token = &vocabulary->tokens[id];

        if (!is_piece(token))
            continue;
        work += (uint64_t)length_of(token->text) * token->text->len;
        if (work > QFS_PIECE_CUTS_BYTES_MAX || merges->len > QFS_GGUF_ITEMS_MAX)
            return qfs_fail(error, "its pieces can be cut in more ways than the limit allows");
        add_splits(merges, vocabulary, token->text, score_of(token, scores));
    }
    g_array_sort(merges, compare_merges); /* which is stable */
    return true;
}

GArray *qfs_merges_of(const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GArray) merges = g_array_new(FALSE, FALSE, sizeof(struct qfs_merge));
    bool ok = qfs_vocabulary_is(vocabulary, QFS_SENTENCEPIECE)
                  ? derive(merges, vocabulary, error)
                  : read_stored(merges, vocabulary, error);

    return ok ? g_steal_pointer(&merges) : NULL;
}
