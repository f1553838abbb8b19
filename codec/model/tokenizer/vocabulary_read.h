/* Makes a vocabulary out of the fields of a GGUF file. */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

struct qfs_vocabulary *qfs_vocabulary_read(const struct qfs_container *container,
                                           const struct qfs_dialect *dialect, GError **error);
