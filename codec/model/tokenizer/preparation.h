/* What a tokenizer does to a text before it splits it. */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

/* Where SentencePiece adds a space. Added tokens cut a text into stretches. */
enum qfs_prefix {
    QFS_PREFIX_NEVER,
    QFS_PREFIX_FIRST,  /* before the text, unless it has one */
    QFS_PREFIX_ALWAYS, /* before each stretch, unless it has one */
    QFS_PREFIX_EXTRA,  /* before each stretch, even if it has one */
};

/* As the tokenizers library names them. It has no name for the last. */
extern const char *const qfs_prefix_schemes[QFS_PREFIX_EXTRA];

struct qfs_preparation {
    bool composes; /* to Unicode's form C */
    bool strips_accents;
    bool lowercases;
    bool collapses_spaces; /* a run becomes one, and those at either end go */
    enum qfs_prefix prefix;
    char *character_map; /* SentencePiece's compiled replacements, in base 64; or NULL */
};

/* Fails if the file asks for a step that is unknown. The vocabulary must have a dialect. */
bool qfs_preparation_read(struct qfs_preparation *preparation,
                          const struct qfs_vocabulary *vocabulary, GError **error);
void qfs_preparation_clear(struct qfs_preparation *preparation);

/* Whether the bytes have the form of SentencePiece's compiled replacements. */
bool qfs_is_character_map(const uint8_t *bytes, size_t size);

typedef struct qfs_preparation qfs_preparation;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_preparation, qfs_preparation_clear)
