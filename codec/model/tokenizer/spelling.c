#include "codec/model/tokenizer/spelling.h"

#include <string.h>

enum {
    T5_SENTINELS = 100,
    UMT5_SENTINELS = 300,
    UMT5_PIECES = 256000,
};

/*
 * The converter marks the pieces that begin a word, where WordPiece marks the others. It spares
 * control tokens, and used to spare whatever is in brackets.
 */
static void restore_wordpiece(struct qfs_token *token)
{
    GString *text = token->text;
    const size_t mark = strlen(QFS_SPACE_MARK);
    bool is_bracketed = text->len > 2 && text->str[0] == '[' && text->str[text->len - 1] == ']';

    if (token->type == QFS_TOKEN_CONTROL || token->type == QFS_TOKEN_UNKNOWN || is_bracketed)
        return;
    if (text->len > mark && g_str_has_prefix(text->str, QFS_SPACE_MARK))
        g_string_erase(text, 0, (gssize)mark);
    else
        g_string_prepend(text, QFS_CONTINUATION);
}

static bool has_ending(const struct qfs_vocabulary *vocabulary, const char *ending)
{
    for (uint32_t id = 0; id < vocabulary->count; id++) {
        if (g_str_has_suffix(vocabulary->tokens[id].text->str, ending))
            return true;
    }
    return false;
}

/* Returns its text, to be set. */
static GString *claim_padding(struct qfs_token *token)
{
    token->type = QFS_TOKEN_CONTROL;
    token->is_inferred = true;
    return token->text;
}

/* The converter reads only SentencePiece's model, and pads where transformers adds tokens to it. */
static void restore_unigram(struct qfs_vocabulary *vocabulary)
{
    uint32_t pieces = qfs_vocabulary_unpadded(vocabulary);
    uint32_t room = vocabulary->count - pieces;
    uint32_t sentinels = pieces == UMT5_PIECES ? UMT5_SENTINELS : T5_SENTINELS;
    struct qfs_token *padding = vocabulary->tokens + pieces;

    if (qfs_vocabulary_is_fairseq(vocabulary)) {
        if (room > 0 && !has_ending(vocabulary, "<mask>"))
            g_string_assign(claim_padding(padding), "<mask>");
    } else if (room >= sentinels && vocabulary->architecture &&
               g_str_has_prefix(vocabulary->architecture, "t5") &&
               !has_ending(vocabulary, "<extra_id_0>")) {
        for (uint32_t i = 0; i < sentinels; i++)
            g_string_printf(claim_padding(&padding[i]), "<extra_id_%u>", sentinels - 1 - i);
    }
}

void qfs_spelling_restore(struct qfs_vocabulary *vocabulary)
{
    if (qfs_vocabulary_is(vocabulary, QFS_UNIGRAM))
        restore_unigram(vocabulary);
    if (qfs_vocabulary_is(vocabulary, QFS_WORDPIECE)) {
        for (uint32_t id = 0; id < vocabulary->count; id++)
            restore_wordpiece(&vocabulary->tokens[id]);
    }
}
