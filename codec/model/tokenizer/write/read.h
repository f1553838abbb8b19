/* The files in which a Hugging Face folder may have its tokenizer. */
#pragma once

#include "codec/model/tokenizer/write/original.h"

/* Each of these fills in an original without tokens, from a document that is there. */
typedef bool qfs_original_read_fn(struct qfs_original *original, const char *name, GError **error);

qfs_original_read_fn qfs_read_tokenizer_json;
qfs_original_read_fn qfs_read_sentencepiece;
qfs_original_read_fn qfs_read_vocab_json; /* with merges.txt */
qfs_original_read_fn qfs_read_vocab_txt;

/* Takes the scores of a tokenizer.model, if there is one that has the original's pieces. */
bool qfs_read_scores(struct qfs_original *original);
