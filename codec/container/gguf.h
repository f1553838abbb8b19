/*
 * GGUF versions 2 and 3: a table of typed metadata fields, a table of tensors, and then the
 * tensors' bytes, each padded to the file's alignment.
 */
#pragma once

#include "codec/container/container.h"

#define QFS_GGUF_ARCHITECTURE_KEY "general.architecture"

/*
 * llama.cpp refuses a file that lists a tensor it has no use for. So qfs puts such tensors after
 * the others, under names with this prefix, and their table in a field. That is an array of U8,
 * with rows like the header's, and offsets that count from the padded end of the last listed
 * tensor.
 */
#define QFS_GGUF_UNLISTED_KEY "qfs.unlisted"
#define QFS_GGUF_UNLISTED_PREFIX "unlisted/"

enum {
    QFS_GGUF_ALIGNMENT = 32,      /* unless general.alignment says otherwise */
    QFS_GGUF_ARRAY_PREAMBLE = 12, /* the type and the count of its items */
};

enum qfs_gguf_type {
    QFS_GGUF_U8,
    QFS_GGUF_I8,
    QFS_GGUF_U16,
    QFS_GGUF_I16,
    QFS_GGUF_U32,
    QFS_GGUF_I32,
    QFS_GGUF_F32,
    QFS_GGUF_BOOL,
    QFS_GGUF_STRING,
    QFS_GGUF_ARRAY,
    QFS_GGUF_U64,
    QFS_GGUF_I64,
    QFS_GGUF_F64,
    QFS_GGUF_TYPE_COUNT,
};

/* In bytes; 0 for strings and arrays. */
extern const uint8_t qfs_gguf_number_sizes[QFS_GGUF_TYPE_COUNT];

/* Strings and arrays stay in the file until asked for: a vocabulary runs to megabytes. */
struct qfs_gguf_field {
    enum qfs_gguf_type type;
    uint64_t bits; /* of a number */
    const struct qfs_source *source;
    uint64_t offset, size; /* of the value */
    const uint8_t *bytes;  /* in a draft, which has no source: the value. `offset` only orders it */
};

bool qfs_gguf_read(struct qfs_container *container, const struct qfs_source *source,
                   GError **error);
