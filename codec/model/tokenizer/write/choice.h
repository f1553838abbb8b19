/* Which of llama.cpp's tokenizers does what a Hugging Face one does. */
#pragma once

#include "codec/model/tokenizer/write/original.h"

/* Fails if none does. Gives the original the scores that the choice needs. */
const struct qfs_dialect *qfs_choose_dialect(struct qfs_original *original,
                                             const char *architecture, GError **error);
