/* What a GGUF file's keys mean for its view, whatever its architecture and however it is named. */
#pragma once

#include "codec/container/container.h"

/*
 * Fails if a key says that the stored values are not the weights: that they were rotated, permuted
 * or packed in some way that GGUF's types do not have. A container of another kind passes.
 */
bool qfs_gguf_keys_check(const struct qfs_container *container, GError **error);

/*
 * The fields that the converter carried over from the original's metadata, string to string. A file
 * of llama.cpp's has none. One that is not text is left out, and so is one that would take them
 * past QFS_GGUF_TEXT_BYTES_MAX in all. NULL only if the file cannot be read.
 */
GHashTable *qfs_gguf_own_metadata(const struct qfs_container *container, GError **error);
