/* What is known of published models, and is missing or wrong in their GGUF files. */
#pragma once

#include "codec/model/architecture/keys.h"

/* Fills in `keys->assumed`, for whichever such model the file's keys describe. */
void qfs_published_assume(struct qfs_keys *keys);

/* Whether the file has the marks of Ollama's converter. */
bool qfs_published_is_from_ollama(const struct qfs_keys *keys);
