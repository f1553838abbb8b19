#include "codec/container/gguf_draft.h"

#include "codec/base/text.h"
#include "codec/container/gguf_write.h"
#include "codec/container/types.h"

#include <string.h>

struct qfs_container *qfs_gguf_draft_new(void)
{
    struct qfs_container *draft = qfs_container_new(&qfs_gguf);

    draft->fields = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free);
    return draft;
}

/* The value shares the field's allocation. */
static void set(struct qfs_container *draft, const char *key, enum qfs_gguf_type type,
                uint64_t bits, const GString *value)
{
    struct qfs_gguf_field *field = g_malloc(sizeof *field + value->len);

    *field = (struct qfs_gguf_field){type,       bits,
                                     NULL,       draft->header_size,
                                     value->len, memcpy(field + 1, value->str, value->len)};
    draft->header_size += value->len;
    g_hash_table_insert(draft->fields, g_strdup(key), field);
}

static uint32_t bits_of(enum qfs_gguf_type type, double number)
{
    uint32_t bits;

    if (type != QFS_GGUF_F32)
        return (uint32_t)(int64_t)number;
    memcpy(&bits, &(float){(float)number}, sizeof bits);
    return bits;
}

static GString *begin_array(enum qfs_gguf_type type, size_t count)
{
    GString *value = g_string_new(NULL);

    qfs_gguf_append_integer(value, type, 4);
    qfs_gguf_append_integer(value, count, 8);
    return value;
}

void qfs_gguf_set_number(struct qfs_container *draft, const char *key, enum qfs_gguf_type type,
                         double number)
{
    g_autoptr(GString) value = g_string_new(NULL);

    qfs_gguf_append_integer(value, bits_of(type, number), qfs_gguf_number_sizes[type]);
    set(draft, key, type, bits_of(type, number), value);
}

void qfs_gguf_set_numbers(struct qfs_container *draft, const char *key, enum qfs_gguf_type type,
                          const double *numbers, size_t count)
{
    g_autoptr(GString) value = begin_array(type, count);

    for (size_t i = 0; i < count; i++)
        qfs_gguf_append_integer(value, bits_of(type, numbers[i]), qfs_gguf_number_sizes[type]);
    set(draft, key, QFS_GGUF_ARRAY, 0, value);
}

void qfs_gguf_set_text(struct qfs_container *draft, const char *key, const char *text)
{
    g_autoptr(GString) value = g_string_new(NULL);

    qfs_gguf_append_text(value, text, strlen(text));
    set(draft, key, QFS_GGUF_STRING, 0, value);
}

void qfs_gguf_set_strings(struct qfs_container *draft, const char *key, const GPtrArray *strings)
{
    g_autoptr(GString) value = begin_array(QFS_GGUF_STRING, strings->len);

    for (guint i = 0; i < strings->len; i++) {
        const GString *string = strings->pdata[i];

        qfs_gguf_append_text(value, string->str, string->len);
    }
    set(draft, key, QFS_GGUF_ARRAY, 0, value);
}

void qfs_gguf_set_bytes(struct qfs_container *draft, const char *key, const void *bytes,
                        size_t size)
{
    g_autoptr(GString) value = begin_array(QFS_GGUF_U8, size);

    set(draft, key, QFS_GGUF_ARRAY, 0, g_string_append_len(value, bytes, (gssize)size));
}

void qfs_gguf_unset(struct qfs_container *draft, const char *key)
{
    g_hash_table_remove(draft->fields, key);
}
