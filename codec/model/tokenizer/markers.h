/*
 * Tokens that mark the parts of a text. GGUF keeps few of a model's end tokens and none of a
 * token's flags, and some files have markers as ordinary pieces. So, as in llama.cpp, they are
 * known by their text.
 */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

/* Corrects the types and flags of the vocabulary's tokens, and fills in its `ends`. */
bool qfs_markers_apply(struct qfs_vocabulary *vocabulary, GError **error);
