/* The tokenizer of a Hugging Face folder, whichever files it came in. */
#pragma once

#include "codec/model/document.h"
#include "codec/model/tokenizer/vocabulary.h"
#include "codec/model/tokenizer/write/steps.h"

enum qfs_algorithm {
    QFS_BY_MERGES,
    QFS_BY_SCORES, /* SentencePiece's BPE */
    QFS_BY_UNIGRAM,
    QFS_BY_WORDPIECE,
};

struct qfs_entry {
    const char *text; /* NULL for an id without a token */
    float score;
    enum qfs_token_type type;
    bool strips_right; /* as an added token, it swallows the white space there */
};

/* The tokens that are put around a text. Each may be NULL. */
struct qfs_frame {
    const struct qfs_entry *first, *last;
    const struct qfs_entry *between; /* a pair of texts, after the `last` of the first */
};

struct qfs_original {
    const GArray *documents;
    const cJSON *config;
    cJSON *settings, *special_tokens, *generation; /* each may be NULL */
    enum qfs_algorithm algorithm;
    struct qfs_steps steps;
    struct qfs_frame frame;
    struct qfs_entry *entries; /* one for each row of the embedding */
    uint32_t count;
    GHashTable *by_text;
    const struct qfs_entry *unknown; /* NULL unless the model names it */
    GPtrArray *merges;               /* of "left right", the first to apply first */
    GStringChunk *texts;             /* owns those of the tokens and merges */
    bool whole_words;                /* a word that is a token is taken, whatever the merges say */
};

/* Reads the settings, and leaves it without tokens. It must be cleared even if this fails. */
bool qfs_original_init(struct qfs_original *original, const GArray *documents, const cJSON *config,
                       uint64_t rows, GError **error);
void qfs_original_clear(struct qfs_original *original);

/* A document that is there, as UTF-8 without a byte order mark, and with "\n" for "\r\n". */
GString *qfs_original_text(const struct qfs_original *original, const char *name, GError **error);

/* A small document that Python wrote. `*json` is NULL if it is not there. */
bool qfs_original_json(const struct qfs_original *original, const char *name, cJSON **json,
                       GError **error);

/* A document that is there, and whose strings may hold NUL. */
cJSON *qfs_original_parse(const struct qfs_original *original, const char *name, GError **error);

/* A member of tokenizer_config.json, or else of special_tokens_map.json; or NULL. */
const cJSON *qfs_original_setting(const struct qfs_original *original, const char *key);
bool qfs_original_flag(const struct qfs_original *original, const char *key, bool fallback);

/* NULL if there is no such token, or no text. */
struct qfs_entry *qfs_original_find(const struct qfs_original *original, const char *text);

/* The same for an item that is a token's text, or has it as its "content". */
struct qfs_entry *qfs_original_named(const struct qfs_original *original, const cJSON *item);

/* The same for an item that is a token's id. */
const struct qfs_entry *qfs_original_at(const struct qfs_original *original, const cJSON *id);

/*
 * Gives a token an id, in place of any that has this id or text. llama.cpp cannot hold a token that
 * is empty or has a NUL, so its id stays free.
 */
bool qfs_original_put(struct qfs_original *original, uint64_t id, struct qfs_entry entry,
                      GError **error);

/* The same for an object of texts and their ids. */
bool qfs_original_put_all(struct qfs_original *original, const cJSON *ids, GError **error);

/* Takes "left right". */
bool qfs_original_add_merge(struct qfs_original *original, const char *pair, GError **error);

typedef struct qfs_original qfs_original;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_original, qfs_original_clear)
