/*
 * The tokens of a GGUF file, made fit for JSON: distinct, not empty, and UTF-8, with NUL allowed.
 */
#pragma once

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
    bool strips_right; /* as an added token, it swallows the white space after it */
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
    GArray *ends;            /* of uint32_t: ids that end generation, perhaps with repeats */
};

struct qfs_vocabulary *qfs_vocabulary_read(const struct qfs_container *container,
                                           const struct qfs_dialect *dialect, GError **error);
void qfs_vocabulary_free(struct qfs_vocabulary *vocabulary);

/* These give NULL if there is no such token. `role` is the X of tokenizer.ggml.X_token_id. */
const struct qfs_token *qfs_vocabulary_find(const struct qfs_vocabulary *vocabulary,
                                            const char *text, size_t size);
const struct qfs_token *qfs_vocabulary_role(const struct qfs_vocabulary *vocabulary,
                                            const char *role);

/* Whether it is picked out of a text before the rest is split. */
bool qfs_token_is_added(const struct qfs_token *token);

/* A copy with QFS_SPACE_MARK for each space. */
GString *qfs_token_mark_spaces(const char *text, size_t size);

typedef struct qfs_vocabulary qfs_vocabulary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_vocabulary, qfs_vocabulary_free)
