/* A tokenizer.model, which is a protocol buffer. What is read from it points into its bytes. */
#pragma once

#include "codec/base/error.h"

#include <stdint.h>

struct qfs_piece {
    const char *text;
    size_t size;
    float score;
    uint64_t type; /* numbered as in GGUF, but not checked */
};

struct qfs_sentencepiece {
    bool is_bpe;     /* and not Unigram */
    bool is_unusual; /* it is neither, or marks spaces in another way than before a word */
    bool adds_space, collapses_spaces;
    const char *map; /* compiled replacements */
    size_t map_size;
};

typedef bool qfs_piece_fn(void *context, const struct qfs_piece *piece, GError **error);

/* Visits the pieces in the order of their ids, and stops at the first failure. */
bool qfs_sentencepiece_walk(const GString *model, qfs_piece_fn *visit, void *context,
                            GError **error);

/* False if the model is damaged or has no pieces. */
bool qfs_sentencepiece_options(const GString *model, struct qfs_sentencepiece *options);
