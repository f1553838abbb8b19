/* What GGUF does not store of a tokenizer, and only names: how it prepares and splits text. */
#pragma once

#include "codec/container/container.h"
#include "codec/model/tokenizer/keys.h"

struct qfs_dialect {
    const char *names[5];  /* values of tokenizer.ggml.pre, and then NULL */
    const char *splits[7]; /* regular expressions, applied in turn, and then NULL */
    bool is_sentencepiece; /* otherwise it is byte-level BPE */
    bool composes;         /* text is brought to Unicode's form C first */
    bool whole_words;      /* a word that is a token is taken, whatever the merges say */
    bool adds_bos;         /* unless the file says otherwise */
};

/* Fails if the tokenizer is unknown or missing. Does not read the vocabulary. */
const struct qfs_dialect *qfs_dialect_of(const struct qfs_container *container, GError **error);
