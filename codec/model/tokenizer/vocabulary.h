/*
 * The tokens of a GGUF file, made fit for JSON: distinct, not empty, and UTF-8, with NUL allowed.
 */
#pragma once

#include "codec/base/json.h"
#include "codec/model/tokenizer/dialect.h"

/* SentencePiece's spelling of a space. */
#define QFS_SPACE_MARK "\u2581"

/* The numbers are GGUF's. */
enum qfs_token_type {
    QFS_TOKEN_NORMAL = 1,
    QFS_TOKEN_UNKNOWN,
    QFS_TOKEN_CONTROL,
    QFS_TOKEN_USER_DEFINED,
    QFS_TOKEN_UNUSED, /* padding, and stand-ins for tokens that JSON cannot hold */
    QFS_TOKEN_BYTE,
};

struct qfs_token {
    GString *text;
    uint32_t id;
    enum qfs_token_type type;
    bool strips_left, strips_right; /* as an added token, it swallows the white space there */
    bool is_inferred;               /* the file has padding in its place */
};

struct qfs_vocabulary {
    const struct qfs_container *container;
    const struct qfs_dialect *dialect; /* NULL if it is unknown */
    char *architecture;                /* NULL if it names none */
    struct qfs_token *tokens;          /* by id */
    uint32_t count;
    GPtrArray *texts; /* owns them */
    GHashTable *by_text;
    const struct qfs_token *bos, *eos, *unknown, *padding, *separator, *mask; /* may be NULL */
    bool adds_bos, adds_eos; /* never without that token */
    bool adds_separator;     /* between a pair of texts; never without that token */
    bool types_texts;        /* the second text of a pair has a token type of its own */
    GArray *ends;            /* of uint32_t: ids that end generation, perhaps with repeats */
};

void qfs_vocabulary_free(struct qfs_vocabulary *vocabulary);

/* These give NULL if there is no such token. `role` is the X of tokenizer.ggml.X_token_id. */
const struct qfs_token *qfs_vocabulary_find(const struct qfs_vocabulary *vocabulary,
                                            const char *text, size_t size);
const struct qfs_token *qfs_vocabulary_role(const struct qfs_vocabulary *vocabulary,
                                            const char *role);

/* Whether it has a token with this text, which has no NUL. */
bool qfs_vocabulary_has(const struct qfs_vocabulary *vocabulary, const char *text);

/* False if its dialect is unknown. */
bool qfs_vocabulary_is(const struct qfs_vocabulary *vocabulary, enum qfs_tokenizer_kind kind);

/* Whether it is Unigram, with the first ids as fairseq gave them to XLM-RoBERTa. */
bool qfs_vocabulary_is_fairseq(const struct qfs_vocabulary *vocabulary);

/* The count without the padding that the converter adds, up to the rows of the embedding. */
uint32_t qfs_vocabulary_unpadded(const struct qfs_vocabulary *vocabulary);

/* The file's, as doubles, one for each token. */
GArray *qfs_vocabulary_scores(const struct qfs_vocabulary *vocabulary, GError **error);

/* Whether it is picked out of a text before the rest is split. */
bool qfs_token_is_added(const struct qfs_token *token);

/* A copy with QFS_SPACE_MARK for each space. */
GString *qfs_token_mark_spaces(const char *text, size_t size);

/* The token's text as an item that prints well even with a NUL in it; or null for NULL. */
cJSON *qfs_token_json(const struct qfs_token *token);
void qfs_token_append_json(GString *json, const struct qfs_token *token);

typedef struct qfs_vocabulary qfs_vocabulary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_vocabulary, qfs_vocabulary_free)
