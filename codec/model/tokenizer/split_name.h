/* The name of the way in which a byte-level tokenizer splits a text. */
#pragma once

#include "codec/container/container.h"

/* The file's own; or for none, or Ollama's "default", the one that the rest of the file shows. */
char *qfs_split_name(const struct qfs_container *container, GError **error);
