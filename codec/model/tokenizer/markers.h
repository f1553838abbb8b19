/*
 * Tokens that mark the parts of a text. GGUF keeps few of a model's end tokens and none of a
 * token's flags, and some files have markers as ordinary pieces. So, as in llama.cpp, they are
 * known by their text.
 */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

/* Corrects the types and flags of the vocabulary's tokens, and fills in its `ends`. */
bool qfs_markers_apply(struct qfs_vocabulary *vocabulary, GError **error);

/* Whether llama.cpp ends generation at a token with this text, though no key names it. */
bool qfs_markers_is_end(const char *text);

/* Whether llama.cpp takes a model with this general.name, which may be NULL, for a Phi-3. */
bool qfs_markers_is_phi3(const char *name);
