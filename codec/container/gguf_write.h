/*
 * Writes the header of a GGUF file of version 3: begin, add the fields, add the tensors, and end.
 */
#pragma once

#include "codec/container/gguf.h"

struct qfs_gguf_writer {
    GString *bytes;
    uint64_t fields, tensors;
    uint64_t alignment; /* must agree with any general.alignment that is added */
    uint64_t data_size;
};

struct qfs_gguf_writer qfs_gguf_begin(uint64_t alignment);

void qfs_gguf_add_u32(struct qfs_gguf_writer *writer, const char *key, uint32_t number);
void qfs_gguf_add_text(struct qfs_gguf_writer *writer, const char *key, const void *text,
                       size_t size);
void qfs_gguf_add_bytes(struct qfs_gguf_writer *writer, const char *key, const void *bytes,
                        size_t size);

/* Copies a field of another file, or of a draft. */
bool qfs_gguf_add_field(struct qfs_gguf_writer *writer, const char *key,
                        const struct qfs_gguf_field *field, GError **error);

/* A writer that takes only tensors, for QFS_GGUF_UNLISTED_KEY. Ending it adds that field. */
struct qfs_gguf_writer qfs_gguf_begin_unlisted(const struct qfs_gguf_writer *file);
void qfs_gguf_end_unlisted(struct qfs_gguf_writer *table, struct qfs_gguf_writer *file);

/* Returns its offset from the end of the header. */
uint64_t qfs_gguf_add_tensor(struct qfs_gguf_writer *writer, const char *name,
                             const struct qfs_dtype *type, const struct qfs_shape *shape);

/* Returns the header, padded. Consumes the writer's bytes. */
GBytes *qfs_gguf_end(struct qfs_gguf_writer *writer, GError **error);

/* GGUF's spellings of a number of `size` bytes, and of a string. */
void qfs_gguf_append_integer(GString *bytes, uint64_t number, size_t size);
void qfs_gguf_append_text(GString *bytes, const void *text, size_t size);
