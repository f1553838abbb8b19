/* Whether a tokenizer's file was made for a model. Each check fails with the reason why not. */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

struct qfs_fit {
    const struct qfs_vocabulary *vocabulary; /* NULL if the model has none that can be read */
    uint64_t rows;                           /* of its embedding, or 0 */
    bool is_vouched_for;                     /* another file of this tokenizer has fitted */
};

typedef bool qfs_fit_fn(const struct qfs_fit *fit, const GString *content, GError **error);

/* Files that hold a vocabulary. */
qfs_fit_fn qfs_fit_tokenizer_json, qfs_fit_sentencepiece, qfs_fit_vocab_json;

/* Files that fit if they are vouched for, or else if they have the model's end token. */
qfs_fit_fn qfs_fit_tokenizer_config, qfs_fit_generation_config;

/* Files that fit only if they are vouched for. */
qfs_fit_fn qfs_fit_other_json, qfs_fit_other_text;
