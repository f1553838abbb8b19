/* The table of tensors that one or more files store. It knows nothing of what their bytes mean. */
#pragma once

#include "codec/base/source.h"
#include "codec/container/dtype.h"
#include "codec/container/shape.h"

struct qfs_container;

/* A kind of file, and all that the rest of qfs needs to know of it. types.c has the table. */
struct qfs_container_type {
    const char *name;
    const char *extensions[3]; /* the usual one first; ends with NULL */
    const char *magic;         /* unless NULL: the bytes that every such file starts with */
    /* Adds the tensors of one file. */
    bool (*read)(struct qfs_container *container, const struct qfs_source *source, GError **error);
    bool may_have_trailer;     /* bytes after the last tensor are no fault */
    bool may_have_index;       /* that lists its parts, which may then be numbered in any way */
    bool is_loadable;          /* as it is, if its tensors need no change */
    bool has_block_types;      /* so it needs no convention and no settings to be quantized */
    bool holds_documents;      /* its config and tokenizer are in it, and not beside it */
    bool widens_small_tensors; /* its writers make them F32, so that type says nothing of them */
};

/* Its bytes lie within its source, apart from every other tensor's, and fit its type and shape. */
struct qfs_stored {
    char *name; /* valid UTF-8 */
    const struct qfs_dtype *type;
    struct qfs_shape shape;
    uint64_t values;
    const struct qfs_source *source;
    uint64_t offset, size;
    guint index; /* in the container's `tensors` */
};

/* Where a stored tensor's bytes are. Unlike the tensor, it may outlive the container. */
struct qfs_place {
    const struct qfs_source *source;
    uint64_t offset, size;
};

static inline struct qfs_place qfs_place_of(const struct qfs_stored *stored)
{
    return (struct qfs_place){stored->source, stored->offset, stored->size};
}

struct qfs_container {
    const struct qfs_container_type *type;
    GPtrArray *tensors;   /* of struct qfs_stored */
    GHashTable *by_name;  /* name to struct qfs_stored */
    GHashTable *metadata; /* safetensors: string to string */
    GHashTable *fields;   /* GGUF: key to struct qfs_gguf_field, of the first part */
    const struct qfs_source *first_source;
    unsigned file_count;
    uint64_t size, header_size; /* of all its files */
};

struct qfs_container *qfs_container_new(const struct qfs_container_type *type);
void qfs_container_free(struct qfs_container *container);

/*
 * Call it after the last file. Of tensors in several files under one name, it keeps the one in the
 * file that an index's `weight_map` gives, and fails if there is none. The map may be NULL.
 */
bool qfs_container_settle(struct qfs_container *container, const cJSON *weight_map, GError **error);

/* The tensor called `name` followed by `suffix`, or NULL. */
const struct qfs_stored *qfs_container_find(const struct qfs_container *container, const char *name,
                                            const char *suffix);

/* For parsers: counts a file's header against the limit. */
bool qfs_container_count_header(struct qfs_container *container, uint64_t size, GError **error);

/* For parsers: fails if `count` more tensors would be too many. */
bool qfs_container_check_room(const struct qfs_container *container, size_t count, GError **error);

/* For parsers: adds a tensor, whose name, type, shape, source and offset are set in `fields`. */
struct qfs_stored *qfs_container_add(struct qfs_container *container,
                                     const struct qfs_stored *fields, GError **error);

/*
 * For parsers: moves the tensors from index `first` on to the data that begins at `start`, and
 * checks that they fill the rest of the file, but for padding up to `alignment`.
 */
bool qfs_container_place(struct qfs_container *container, guint first,
                         const struct qfs_source *source, uint64_t start, uint64_t alignment,
                         GError **error);

/* For parsers: fails because `source` is shorter than the `needed` bytes. */
bool qfs_container_fail_truncated(const struct qfs_source *source, uint64_t needed, GError **error);

typedef struct qfs_container qfs_container;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_container, qfs_container_free)
