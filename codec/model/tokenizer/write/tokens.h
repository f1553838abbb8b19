/* The tokens, as llama.cpp spells them, with their types and scores. */
#pragma once

#include "codec/model/tokenizer/write/original.h"

/* An id without a token gets padding. */
bool qfs_write_tokens(struct qfs_container *draft, const struct qfs_original *original,
                      const struct qfs_dialect *dialect, GError **error);
