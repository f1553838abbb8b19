/* The pieces in a tokenizer.model, which is a protocol buffer. */
#pragma once

#include "codec/base/error.h"

typedef bool qfs_piece_fn(void *context, const char *text, size_t size, GError **error);

/* Visits the pieces in the order of their ids, and stops at the first failure. */
bool qfs_sentencepiece_walk(const GString *model, qfs_piece_fn *visit, void *context,
                            GError **error);
