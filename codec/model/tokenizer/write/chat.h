/* The chat templates of a Hugging Face folder, as GGUF's fields. */
#pragma once

#include "codec/model/tokenizer/write/original.h"

bool qfs_write_chat(struct qfs_container *draft, const struct qfs_original *original,
                    GError **error);
