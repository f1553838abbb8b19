/* What GGUF does not store of a tokenizer, and only names: how it prepares and splits text. */
#pragma once

#include "codec/container/container.h"
#include "codec/model/tokenizer/keys.h"

enum qfs_tokenizer_kind {
    QFS_BYTE_LEVEL,    /* BPE over bytes */
    QFS_SENTENCEPIECE, /* BPE over characters with marks for spaces, by the pieces' scores */
    QFS_MARKED_BPE,    /* the same, by stored merges */
    QFS_WORD_BPE,      /* BPE over the characters of each word; white space is dropped */
    QFS_UNIGRAM,
    QFS_WORDPIECE,
};

struct qfs_dialect {
    const char *names[14]; /* values of tokenizer.ggml.pre or .model, and then NULL */
    const char *splits[7]; /* regular expressions, applied in turn, and then NULL */
    enum qfs_tokenizer_kind kind;
    bool composes;    /* text is brought to Unicode's form C first */
    bool whole_words; /* a word that is a token is taken, whatever the merges say */
    bool adds_bos, adds_eos, adds_separator; /* unless the file says otherwise */
    bool insists;                            /* the file cannot turn the first two off */
    bool bare_pairs;                         /* only the end of the first text stands between two */
    bool mask_strips;                        /* the mask token swallows the white space before it */
};

/* Whether its tokens have QFS_SPACE_MARK for a space. */
bool qfs_dialect_marks_spaces(const struct qfs_dialect *dialect);

/* Fails if the tokenizer is unknown or missing. Does not read the vocabulary. */
const struct qfs_dialect *qfs_dialect_of(const struct qfs_container *container, GError **error);

/* By a value of tokenizer.ggml.model, or else of .pre; or NULL. */
const struct qfs_dialect *qfs_dialect_named(const char *name);

/* Those that tokenizer.ggml.pre names, in turn, and then NULL. */
const struct qfs_dialect *qfs_dialect_by_split(size_t index);
