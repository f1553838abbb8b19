#include "codec/container/gguf.h"

#include "codec/base/parse_budget.h"
#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/container/cursor.h"

#include <inttypes.h>
#include <string.h>

const uint8_t qfs_gguf_number_sizes[QFS_GGUF_TYPE_COUNT] = {
    [QFS_GGUF_U8] = 1,  [QFS_GGUF_I8] = 1,  [QFS_GGUF_BOOL] = 1, [QFS_GGUF_U16] = 2,
    [QFS_GGUF_I16] = 2, [QFS_GGUF_U32] = 4, [QFS_GGUF_I32] = 4,  [QFS_GGUF_F32] = 4,
    [QFS_GGUF_U64] = 8, [QFS_GGUF_I64] = 8, [QFS_GGUF_F64] = 8,
};

static bool read_type(struct qfs_cursor *cursor, enum qfs_gguf_type *type, GError **error)
{
    uint64_t id;

    if (!qfs_cursor_integer(cursor, 4, &id, error))
        return false;
    *type = (enum qfs_gguf_type)id;
    return id < QFS_GGUF_TYPE_COUNT ||
           qfs_fail(error, "a metadata field has the unknown type %" PRIu64, id);
}

static char *read_name(struct qfs_cursor *cursor, GError **error)
{
    uint64_t size;

    if (!qfs_cursor_integer(cursor, 8, &size, error))
        return NULL;
    if (size > QFS_NAME_BYTES_MAX)
        return qfs_null(
            qfs_fail(error, "a name is longer than the limit of %d bytes", QFS_NAME_BYTES_MAX));

    g_autofree char *name = qfs_cursor_text(cursor, size, error);

    if (name && strlen(name) != size)
        return qfs_null(qfs_fail(error, "the name \"%s\" has a NUL character in it", name));
    return g_steal_pointer(&name);
}

static bool skip_values(struct qfs_cursor *cursor, enum qfs_gguf_type type, uint64_t count,
                        int depth, GError **error)
{
    if (qfs_gguf_number_sizes[type])
        return qfs_cursor_skip(cursor, qfs_size_multiply(count, qfs_gguf_number_sizes[type]),
                               error);
    if (depth > QFS_NESTING_MAX)
        return qfs_fail(error, "its arrays are nested deeper than the limit of %d",
                        QFS_NESTING_MAX);

    /* A string is an array of bytes that does not state their type. */
    for (uint64_t i = 0; i < count; i++) {
        enum qfs_gguf_type inner = QFS_GGUF_U8;
        uint64_t length;

        if ((type == QFS_GGUF_ARRAY && !read_type(cursor, &inner, error)) ||
            !qfs_cursor_integer(cursor, 8, &length, error) ||
            !skip_values(cursor, inner, length, depth + 1, error))
            return false;
    }
    return true;
}

static bool read_field(struct qfs_cursor *cursor, GHashTable *fields, GError **error)
{
    g_autofree char *key = read_name(cursor, error);
    struct qfs_gguf_field field = {.source = cursor->source};

    if (!key || !read_type(cursor, &field.type, error))
        return false;
    if (g_hash_table_contains(fields, key))
        return qfs_fail(error, "the metadata key \"%s\" is a duplicate", key);
    qfs_parse_budget_add(strlen(key) + 2 * sizeof field);
    field.offset = cursor->at;
    if (qfs_gguf_number_sizes[field.type]
            ? !qfs_cursor_integer(cursor, qfs_gguf_number_sizes[field.type], &field.bits, error)
            : !skip_values(cursor, field.type, 1, 0, error))
        return false;
    field.size = cursor->at - field.offset;
    g_hash_table_insert(fields, g_steal_pointer(&key), g_memdup2(&field, sizeof field));
    return true;
}

/* GGUF lists the innermost dimension first. */
static bool read_shape(struct qfs_cursor *cursor, struct qfs_shape *shape, GError **error)
{
    struct qfs_shape stored = {0};
    uint64_t rank;

    if (!qfs_cursor_integer(cursor, 4, &rank, error))
        return false;
    for (uint64_t i = 0; i < rank; i++) {
        uint64_t dim;

        if (!qfs_cursor_integer(cursor, 8, &dim, error) || !qfs_shape_append(&stored, dim, error))
            return false;
    }
    shape->rank = stored.rank;
    for (uint32_t i = 0; i < stored.rank; i++)
        shape->dims[i] = stored.dims[stored.rank - 1 - i];
    return true;
}

/* For its gpt-oss, Ollama took a number that ggml had retired. */
static const struct qfs_dtype *type_of(GHashTable *keys, uint32_t id)
{
    if (id == 4 && g_hash_table_contains(keys, "gptoss.block_count"))
        return qfs_dtype_by_name("MXFP4_PAIRED");
    return qfs_dtype_by_gguf_id(id);
}

static bool read_layout(struct qfs_cursor *cursor, struct qfs_container *container,
                        GHashTable *keys, char *name, GError **error)
{
    struct qfs_stored fields = {.source = cursor->source};
    uint64_t id;

    fields.name = name;
    if (!read_shape(cursor, &fields.shape, error) || !qfs_cursor_integer(cursor, 4, &id, error) ||
        !qfs_cursor_integer(cursor, 8, &fields.offset, error))
        return false;
    fields.type = type_of(keys, (uint32_t)id);
    if (!fields.type)
        return qfs_fail(error, "it has the unknown type %" PRIu64, id);

    uint64_t row = fields.shape.rank ? fields.shape.dims[fields.shape.rank - 1] : 1;

    if (row % fields.type->block_values != 0)
        return qfs_fail(error, "its rows of %" PRIu64 " values are not a whole number of %s blocks",
                        row, fields.type->name);
    return qfs_container_add(container, &fields, error) != NULL;
}

static bool read_tensor(struct qfs_cursor *cursor, struct qfs_container *container,
                        GHashTable *keys, GError **error)
{
    g_autofree char *name = read_name(cursor, error);

    return name && (read_layout(cursor, container, keys, name, error) ||
                    qfs_fail_in(error, "tensor \"%.200s\": ", name));
}

/* Another program that rewrites the file keeps their table, but nothing past the listed tensors. */
static bool read_unlisted(struct qfs_container *container, guint first, GHashTable *fields,
                          uint64_t alignment, GError **error)
{
    const struct qfs_gguf_field *table = g_hash_table_lookup(fields, QFS_GGUF_UNLISTED_KEY);
    guint listed = container->tensors->len;
    struct qfs_cursor cursor;
    uint64_t start = 0;

    for (guint i = first; table && i < listed; i++) {
        const struct qfs_stored *stored = container->tensors->pdata[i];

        start = MAX(start, qfs_size_round_up(stored->offset + stored->size, alignment));
    }
    if (start == 0 || start >= (uint64_t)table->source->stat.st_size)
        return true;
    qfs_cursor_init(&cursor, table->source, table->offset + QFS_GGUF_ARRAY_PREAMBLE);
    while (cursor.at < table->offset + table->size) {
        if (!qfs_container_check_room(container, 1, error) ||
            !read_tensor(&cursor, container, fields, error))
            return false;
    }
    return qfs_container_place(container, listed, table->source, start, alignment, error);
}

static bool read_preamble(struct qfs_cursor *cursor, uint64_t *tensors, uint64_t *fields,
                          GError **error)
{
    uint64_t version;

    if (!qfs_cursor_skip(cursor, 4, error) || !qfs_cursor_integer(cursor, 4, &version, error))
        return false;
    if (version != 0 && (version & 0xFFFF) == 0)
        return qfs_fail(
            error,
            "the file is big-endian GGUF, which is not supported; use the little-endian one");
    if (version != 2 && version != 3)
        return qfs_fail(error, "GGUF version %" PRIu64 " is not supported, only 2 and 3", version);
    if (!qfs_cursor_integer(cursor, 8, tensors, error) ||
        !qfs_cursor_integer(cursor, 8, fields, error))
        return false;
    if (*tensors > QFS_TENSORS_MAX)
        return qfs_fail(error, "its count of %" PRIu64 " tensors is over the limit of %d", *tensors,
                        QFS_TENSORS_MAX);
    if (*fields > QFS_FIELDS_MAX)
        return qfs_fail(error, "its count of %" PRIu64 " metadata fields is over the limit of %d",
                        *fields, QFS_FIELDS_MAX);
    return true;
}

static bool find_alignment(GHashTable *fields, uint64_t *alignment, GError **error)
{
    const struct qfs_gguf_field *field = g_hash_table_lookup(fields, "general.alignment");

    *alignment = field ? field->bits : QFS_GGUF_ALIGNMENT;
    if (field && (field->type != QFS_GGUF_U32 || __builtin_popcountll(field->bits) != 1))
        return qfs_fail(error, "its general.alignment is not a 32-bit power of two");
    return true;
}

bool qfs_gguf_read(struct qfs_container *container, const struct qfs_source *source, GError **error)
{
    g_autoptr(GHashTable) fields =
        g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free);
    guint first = container->tensors->len;
    struct qfs_cursor cursor;
    uint64_t tensor_count;
    uint64_t field_count;
    uint64_t alignment;

    qfs_cursor_init(&cursor, source, 0);
    if (!read_preamble(&cursor, &tensor_count, &field_count, error))
        return false;
    for (uint64_t i = 0; i < field_count; i++) {
        if (!read_field(&cursor, fields, error))
            return false;
    }
    if (!find_alignment(fields, &alignment, error))
        return false;
    for (uint64_t i = 0; i < tensor_count; i++) {
        if (!read_tensor(&cursor, container, fields, error))
            return false;
    }
    if (!qfs_container_count_header(container, cursor.at, error) ||
        !qfs_container_place(container, first, source, qfs_size_round_up(cursor.at, alignment),
                             alignment, error) ||
        !read_unlisted(container, first, fields, alignment, error))
        return false;
    if (!container->fields)
        container->fields = g_steal_pointer(&fields);
    return true;
}
