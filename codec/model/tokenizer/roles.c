#include "codec/model/tokenizer/roles.h"

#include "codec/container/gguf_field.h"

#include <string.h>

static const struct qfs_token *either(const struct qfs_token *first, const struct qfs_token *second)
{
    return first ? first : second;
}

static const struct qfs_token *spelled(const struct qfs_vocabulary *vocabulary, const char *text)
{
    return qfs_vocabulary_find(vocabulary, text, strlen(text));
}

static const struct qfs_token *at(const struct qfs_vocabulary *vocabulary, uint32_t id,
                                  enum qfs_token_type type)
{
    return id < vocabulary->count && vocabulary->tokens[id].type == type ? &vocabulary->tokens[id]
                                                                         : NULL;
}

/* Old files name no special tokens, and have them where SentencePiece puts them by default. */
static void complete_sentencepiece(struct qfs_vocabulary *vocabulary)
{
    vocabulary->unknown = either(vocabulary->unknown, at(vocabulary, 0, QFS_TOKEN_UNKNOWN));
    vocabulary->bos = either(vocabulary->bos, at(vocabulary, 1, QFS_TOKEN_CONTROL));
    vocabulary->eos = either(vocabulary->eos, at(vocabulary, 2, QFS_TOKEN_CONTROL));
}

static void complete_unigram(struct qfs_vocabulary *vocabulary)
{
    for (uint32_t id = 0; id < vocabulary->count && !vocabulary->unknown; id++)
        vocabulary->unknown = at(vocabulary, id, QFS_TOKEN_UNKNOWN);
    vocabulary->eos = either(vocabulary->eos, spelled(vocabulary, "</s>"));
    vocabulary->padding = either(vocabulary->padding, spelled(vocabulary, "<pad>"));
    if (qfs_vocabulary_is_fairseq(vocabulary)) {
        vocabulary->bos = either(vocabulary->bos, &vocabulary->tokens[0]);
        vocabulary->separator = either(vocabulary->separator, vocabulary->eos);
    }
}

/* The ids of the first and the last token may come from a config.json that nothing heeded. */
static void complete_wordpiece(struct qfs_vocabulary *vocabulary)
{
    vocabulary->bos = either(qfs_vocabulary_role(vocabulary, "cls"),
                             either(spelled(vocabulary, "[CLS]"), vocabulary->bos));
    vocabulary->separator =
        either(vocabulary->separator, either(spelled(vocabulary, "[SEP]"), vocabulary->eos));
    vocabulary->eos = vocabulary->separator;
    vocabulary->unknown = either(vocabulary->unknown, spelled(vocabulary, "[UNK]"));
    vocabulary->padding = either(vocabulary->padding, spelled(vocabulary, "[PAD]"));
    vocabulary->mask = either(vocabulary->mask, spelled(vocabulary, "[MASK]"));
}

static bool adds(const struct qfs_container *container, const char *key, bool usually, bool insists)
{
    return (usually && insists) || qfs_gguf_count(container, key, usually);
}

static void read_additions(struct qfs_vocabulary *vocabulary, const struct qfs_dialect *dialect)
{
    const struct qfs_container *container = vocabulary->container;
    bool is_fairseq = qfs_vocabulary_is_fairseq(vocabulary);

    vocabulary->adds_bos =
        vocabulary->bos && adds(container, "tokenizer.ggml.add_bos_token",
                                dialect->adds_bos || is_fairseq, dialect->insists);
    vocabulary->adds_eos = vocabulary->eos && adds(container, "tokenizer.ggml.add_eos_token",
                                                   dialect->adds_eos, dialect->insists);
    vocabulary->adds_separator =
        vocabulary->separator && qfs_gguf_count(container, "tokenizer.ggml.add_sep_token",
                                                dialect->adds_separator || is_fairseq);
    vocabulary->types_texts = dialect->kind != QFS_UNIGRAM &&
                              qfs_gguf_count(container, "tokenizer.ggml.token_type_count", 2) > 1;
}

/* RoBERTa's files seldom name it. They are known by the token between a pair of texts. */
static void complete_mask(struct qfs_vocabulary *vocabulary)
{
    if (vocabulary->adds_separator)
        vocabulary->mask = either(vocabulary->mask, spelled(vocabulary, "<mask>"));
    if (vocabulary->mask && vocabulary->dialect->mask_strips)
        vocabulary->tokens[vocabulary->mask->id].strips_left = true;
}

void qfs_roles_read(struct qfs_vocabulary *vocabulary)
{
    const struct qfs_dialect *dialect = vocabulary->dialect;

    vocabulary->unknown = qfs_vocabulary_role(vocabulary, "unknown");
    vocabulary->bos = qfs_vocabulary_role(vocabulary, "bos");
    vocabulary->eos = qfs_vocabulary_role(vocabulary, "eos");
    vocabulary->padding = qfs_vocabulary_role(vocabulary, "padding");
    vocabulary->separator = qfs_vocabulary_role(vocabulary, "seperator"); /* GGUF's spelling */
    vocabulary->mask = qfs_vocabulary_role(vocabulary, "mask");
    if (!dialect)
        return;
    if (dialect->kind == QFS_SENTENCEPIECE)
        complete_sentencepiece(vocabulary);
    else if (dialect->kind == QFS_UNIGRAM)
        complete_unigram(vocabulary);
    else if (dialect->kind == QFS_WORDPIECE)
        complete_wordpiece(vocabulary);
    read_additions(vocabulary, dialect);
    complete_mask(vocabulary);
}
