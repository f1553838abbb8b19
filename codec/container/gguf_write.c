#include "codec/container/gguf_write.h"

#include "codec/base/size.h"

#include <string.h>

enum {
    VERSION = 3,
    COUNTS_AT = 8,
};

void qfs_gguf_append_integer(GString *bytes, uint64_t number, size_t size)
{
    g_string_append_len(bytes, (const char *)&(uint64_t){GUINT64_TO_LE(number)}, (gssize)size);
}

void qfs_gguf_append_text(GString *bytes, const void *text, size_t size)
{
    qfs_gguf_append_integer(bytes, size, 8);
    g_string_append_len(bytes, text, (gssize)size);
}

struct qfs_gguf_writer qfs_gguf_begin(uint64_t alignment)
{
    GString *bytes = g_string_new("GGUF");

    qfs_gguf_append_integer(bytes, VERSION, 4);
    qfs_gguf_append_integer(bytes, 0, 8);
    qfs_gguf_append_integer(bytes, 0, 8);
    return (struct qfs_gguf_writer){bytes, .alignment = alignment};
}

static void begin_field(struct qfs_gguf_writer *writer, const char *key, enum qfs_gguf_type type)
{
    qfs_gguf_append_text(writer->bytes, key, strlen(key));
    qfs_gguf_append_integer(writer->bytes, type, 4);
    writer->fields++;
}

void qfs_gguf_add_u32(struct qfs_gguf_writer *writer, const char *key, uint32_t number)
{
    begin_field(writer, key, QFS_GGUF_U32);
    qfs_gguf_append_integer(writer->bytes, number, 4);
}

void qfs_gguf_add_text(struct qfs_gguf_writer *writer, const char *key, const void *text,
                       size_t size)
{
    begin_field(writer, key, QFS_GGUF_STRING);
    qfs_gguf_append_text(writer->bytes, text, size);
}

void qfs_gguf_add_bytes(struct qfs_gguf_writer *writer, const char *key, const void *bytes,
                        size_t size)
{
    begin_field(writer, key, QFS_GGUF_ARRAY);
    qfs_gguf_append_integer(writer->bytes, QFS_GGUF_U8, 4);
    qfs_gguf_append_text(writer->bytes, bytes, size);
}

bool qfs_gguf_add_field(struct qfs_gguf_writer *writer, const char *key,
                        const struct qfs_gguf_field *field, GError **error)
{
    begin_field(writer, key, field->type);
    if (field->bytes)
        return g_string_append_len(writer->bytes, (const char *)field->bytes, (gssize)field->size);
    g_string_set_size(writer->bytes, writer->bytes->len + field->size);
    return qfs_source_read(field->source, writer->bytes->str + writer->bytes->len - field->size,
                           field->size, field->offset, error);
}

struct qfs_gguf_writer qfs_gguf_begin_unlisted(const struct qfs_gguf_writer *file)
{
    return (struct qfs_gguf_writer){g_string_new(NULL), .alignment = file->alignment};
}

void qfs_gguf_end_unlisted(struct qfs_gguf_writer *table, struct qfs_gguf_writer *file)
{
    g_autoptr(GString) bytes = g_steal_pointer(&table->bytes);

    if (table->tensors > 0)
        qfs_gguf_add_bytes(file, QFS_GGUF_UNLISTED_KEY, bytes->str, bytes->len);
}

uint64_t qfs_gguf_add_tensor(struct qfs_gguf_writer *writer, const char *name,
                             const struct qfs_dtype *type, const struct qfs_shape *shape)
{
    uint64_t offset = writer->data_size;
    uint64_t size =
        qfs_size_multiply(qfs_shape_values(shape) / type->block_values, type->block_bytes);

    qfs_gguf_append_text(writer->bytes, name, strlen(name));
    qfs_gguf_append_integer(writer->bytes, shape->rank, 4);
    for (uint32_t i = shape->rank; i-- > 0;)
        qfs_gguf_append_integer(writer->bytes, shape->dims[i], 8);
    qfs_gguf_append_integer(writer->bytes, (uint64_t)type->gguf_id, 4);
    qfs_gguf_append_integer(writer->bytes, offset, 8);
    writer->tensors++;
    writer->data_size = qfs_size_add(offset, qfs_size_round_up(size, writer->alignment));
    return offset;
}

GBytes *qfs_gguf_end(struct qfs_gguf_writer *writer, GError **error)
{
    g_autoptr(GString) bytes = g_steal_pointer(&writer->bytes);
    const uint64_t counts[] = {GUINT64_TO_LE(writer->tensors), GUINT64_TO_LE(writer->fields)};
    uint64_t size = qfs_size_round_up(bytes->len, writer->alignment);

    if (size > QFS_HEADER_BYTES_MAX)
        return qfs_null(qfs_fail(error, "its header would be over the limit of %d bytes",
                                 QFS_HEADER_BYTES_MAX));
    memcpy(bytes->str + COUNTS_AT, counts, sizeof counts);
    while (bytes->len < size)
        g_string_append_c(bytes, '\0');
    return g_string_free_to_bytes(g_steal_pointer(&bytes));
}
