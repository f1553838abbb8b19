/* The files in the blobs/ of Ollama's store, which are named by their content alone. */
#pragma once

#include "codec/model/files/name.h"

/* Whether `file` is "sha256-" and 64 hexadecimal digits. */
bool qfs_blob_is_name(const char *file);

/* As qfs_model_name_parse(), for a file that is known to be meant as a model: a blob is GGUF. */
bool qfs_blob_or_model_name_parse(const char *file, struct qfs_model_name *name);
