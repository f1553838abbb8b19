/*
 * safetensors: a little-endian u64 length, that much JSON, and then the tensors' bytes with no
 * gaps. The JSON maps each name to a dtype, a shape and a pair of offsets.
 */
#pragma once

#include "codec/container/container.h"

#define QFS_SAFETENSORS_METADATA "__metadata__"

bool qfs_safetensors_read(struct qfs_container *container, const struct qfs_source *source,
                          GError **error);

/* Writes a header: begin, add each tensor in the order of its bytes, and end. */
struct qfs_safetensors_writer {
    GString *bytes;
    uint64_t data_size;
};

/* The metadata always has "format": "pt", without which some loaders refuse a file. */
struct qfs_safetensors_writer qfs_safetensors_begin(GHashTable *metadata);

void qfs_safetensors_add(struct qfs_safetensors_writer *writer, const char *name,
                         const struct qfs_dtype *type, const struct qfs_shape *shape,
                         uint64_t size);

/* Returns the length and the JSON, padded to whole pages. Consumes the writer. */
GBytes *qfs_safetensors_end(struct qfs_safetensors_writer *writer, GError **error);
