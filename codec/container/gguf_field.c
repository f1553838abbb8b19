#include "codec/container/gguf_field.h"

#include "codec/base/parse_budget.h"
#include "codec/container/cursor.h"

#include <string.h>

const struct qfs_gguf_field *qfs_gguf_find(const struct qfs_container *container, const char *key)
{
    return container->fields ? g_hash_table_lookup(container->fields, key) : NULL;
}

bool qfs_gguf_has(const struct qfs_container *container, const char *key)
{
    return qfs_gguf_find(container, key) != NULL;
}

GList *qfs_gguf_keys(const struct qfs_container *container)
{
    return container->fields
               ? g_list_sort(g_hash_table_get_keys(container->fields), (GCompareFunc)strcmp)
               : NULL;
}

uint64_t qfs_gguf_count(const struct qfs_container *container, const char *key, uint64_t fallback)
{
    const struct qfs_gguf_field *field = qfs_gguf_find(container, key);

    if (!field || !qfs_gguf_number_sizes[field->type] || field->type == QFS_GGUF_F32 ||
        field->type == QFS_GGUF_F64)
        return fallback;
    return field->bits;
}

static double number_from_bits(enum qfs_gguf_type type, uint64_t bits)
{
    switch (type) {
    case QFS_GGUF_I8:
        return (int8_t)bits;
    case QFS_GGUF_I16:
        return (int16_t)bits;
    case QFS_GGUF_I32:
        return (int32_t)bits;
    case QFS_GGUF_I64:
        return (double)(int64_t)bits;
    case QFS_GGUF_F32:
        return *(float *)memcpy(&(float){0}, &(uint32_t){(uint32_t)bits}, sizeof(float));
    case QFS_GGUF_F64:
        return *(double *)memcpy(&(double){0}, &bits, sizeof(double));
    default:
        return (double)bits;
    }
}

double qfs_gguf_number(const struct qfs_container *container, const char *key, double fallback)
{
    const struct qfs_gguf_field *field = qfs_gguf_find(container, key);

    return field && qfs_gguf_number_sizes[field->type] ? number_from_bits(field->type, field->bits)
                                                       : fallback;
}

static bool seek(struct qfs_cursor *cursor, const struct qfs_container *container, const char *key,
                 enum qfs_gguf_type type, GError **error)
{
    const struct qfs_gguf_field *field = qfs_gguf_find(container, key);

    if (!field || field->type != type)
        return qfs_fail(error, "its metadata has no %s \"%s\"",
                        type == QFS_GGUF_ARRAY ? "array" : "string", key);
    qfs_cursor_init(cursor, field->source, field->bytes ? 0 : field->offset);
    cursor->memory = field->bytes;
    return true;
}

char *qfs_gguf_text(const struct qfs_container *container, const char *key, GError **error)
{
    struct qfs_cursor cursor;
    uint64_t size;

    if (!seek(&cursor, container, key, QFS_GGUF_STRING, error) ||
        !qfs_cursor_integer(&cursor, 8, &size, error))
        return NULL;
    if (size > QFS_GGUF_TEXT_BYTES_MAX)
        return qfs_null(qfs_fail(error, "its \"%s\" is longer than the limit of %d bytes", key,
                                 QFS_GGUF_TEXT_BYTES_MAX));

    g_autofree char *text = qfs_cursor_text(&cursor, size, error);

    if (text && !g_utf8_validate_len(text, size, NULL))
        return qfs_null(qfs_fail(error, "its \"%s\" is not UTF-8 text", key));
    return g_steal_pointer(&text);
}

bool qfs_gguf_text_if_any(const struct qfs_container *container, const char *key, char **text,
                          GError **error)
{
    g_autoptr(GError) failure = NULL;

    *text = qfs_gguf_text(container, key, &failure);
    return *text || failure->code == QFS_EINVALID ||
           qfs_fail_as(error, failure->code, "%s", failure->message);
}

static bool seek_array(struct qfs_cursor *cursor, const struct qfs_container *container,
                       const char *key, bool of_strings, enum qfs_gguf_type *type, uint64_t *count,
                       GError **error)
{
    uint64_t id;

    if (!seek(cursor, container, key, QFS_GGUF_ARRAY, error) ||
        !qfs_cursor_integer(cursor, 4, &id, error) || !qfs_cursor_integer(cursor, 8, count, error))
        return false;
    if (of_strings ? id != QFS_GGUF_STRING
                   : id >= QFS_GGUF_TYPE_COUNT || !qfs_gguf_number_sizes[id])
        return qfs_fail(error, "its \"%s\" should hold %s", key,
                        of_strings ? "strings" : "numbers");
    *type = (enum qfs_gguf_type)id;
    return *count <= QFS_GGUF_ITEMS_MAX ||
           qfs_fail(error, "its \"%s\" has more items than the limit of %d", key,
                    QFS_GGUF_ITEMS_MAX);
}

GArray *qfs_gguf_numbers(const struct qfs_container *container, const char *key, GError **error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(double));
    struct qfs_cursor cursor;
    enum qfs_gguf_type type;
    uint64_t count;

    if (!seek_array(&cursor, container, key, false, &type, &count, error))
        return NULL;
    qfs_parse_budget_add(count * sizeof(double));
    while (numbers->len < count) {
        uint64_t bits;

        if (!qfs_cursor_integer(&cursor, qfs_gguf_number_sizes[type], &bits, error))
            return NULL;
        g_array_append_vals(numbers, &(double){number_from_bits(type, bits)}, 1);
    }
    return g_steal_pointer(&numbers);
}

bool qfs_gguf_place_floats(const struct qfs_container *container, const char *key,
                           struct qfs_place *place, GError **error)
{
    struct qfs_cursor cursor;
    enum qfs_gguf_type type;
    uint64_t count;

    if (!seek_array(&cursor, container, key, false, &type, &count, error))
        return false;
    if (type != QFS_GGUF_F32)
        return qfs_fail(error, "its \"%s\" should hold f32 numbers", key);

    const struct qfs_gguf_field *field = qfs_gguf_find(container, key);
    uint64_t size = count * sizeof(float);

    *place = (struct qfs_place){field->source, field->offset + field->size - size, size};
    return true;
}

/* GLib's own constructors would round each up to 128 bytes, and there may be millions. */
static GString *read_string(struct qfs_cursor *cursor, GError **error)
{
    uint64_t size;
    char *bytes =
        qfs_cursor_integer(cursor, 8, &size, error) ? qfs_cursor_text(cursor, size, error) : NULL;

    if (!bytes)
        return NULL;
    qfs_parse_budget_add(size + 3 * sizeof(GString));
    return g_memdup2(&(GString){bytes, size, size + 1}, sizeof(GString));
}

static void string_free(void *string)
{
    g_free(((GString *)string)->str);
    g_free(string);
}

GPtrArray *qfs_gguf_strings(const struct qfs_container *container, const char *key, GError **error)
{
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(string_free);
    struct qfs_cursor cursor;
    enum qfs_gguf_type type;
    uint64_t count;

    if (!seek_array(&cursor, container, key, true, &type, &count, error))
        return NULL;
    while (strings->len < count) {
        GString *string = read_string(&cursor, error);

        if (!string)
            return NULL;
        g_ptr_array_add(strings, string);
    }
    return g_steal_pointer(&strings);
}
