#include "codec/container/safetensors.h"

#include "codec/base/size.h"
#include "codec/base/text.h"

#include <inttypes.h>
#include <string.h>

/* Data that starts on a page suits mmap and O_DIRECT; the format allows padding nowhere else. */
enum {
    HEADER_ALIGNMENT = 4096,
};

struct qfs_safetensors_writer qfs_safetensors_begin(GHashTable *metadata)
{
    GString *bytes = g_string_set_size(g_string_new(NULL), sizeof(uint64_t));
    g_autoptr(GList) keys =
        metadata ? g_list_sort(g_hash_table_get_keys(metadata), (GCompareFunc)strcmp) : NULL;

    g_string_append(bytes, "{\"" QFS_SAFETENSORS_METADATA "\":{\"format\":\"pt\"");
    for (const GList *key = keys; key; key = key->next) {
        if (strcmp(key->data, "format") == 0)
            continue;
        g_string_append_c(bytes, ',');
        qfs_text_append_json(bytes, key->data);
        g_string_append_c(bytes, ':');
        qfs_text_append_json(bytes, g_hash_table_lookup(metadata, key->data));
    }
    g_string_append_c(bytes, '}');
    return (struct qfs_safetensors_writer){bytes, 0};
}

void qfs_safetensors_add(struct qfs_safetensors_writer *writer, const char *name,
                         const struct qfs_dtype *type, const struct qfs_shape *shape, uint64_t size)
{
    if (writer->bytes->len > QFS_HEADER_BYTES_MAX)
        return;
    g_string_append_c(writer->bytes, ',');
    qfs_text_append_json(writer->bytes, name);
    g_string_append_printf(writer->bytes, ":{\"dtype\":\"%s\",\"shape\":", type->name);
    qfs_shape_print(shape, writer->bytes);
    g_string_append_printf(writer->bytes, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}",
                           writer->data_size, writer->data_size + size);
    writer->data_size = qfs_size_add(writer->data_size, size);
}

GBytes *qfs_safetensors_end(struct qfs_safetensors_writer *writer, GError **error)
{
    g_autoptr(GString) bytes = g_steal_pointer(&writer->bytes);

    g_string_append_c(bytes, '}');
    while (bytes->len % HEADER_ALIGNMENT != 0)
        g_string_append_c(bytes, ' ');
    if (bytes->len > QFS_HEADER_BYTES_MAX ||
        qfs_size_add(bytes->len, writer->data_size) > INT64_MAX)
        return qfs_null(
            qfs_fail(error, "the view or its header would be larger than safetensors allows"));

    uint64_t length = GUINT64_TO_LE(bytes->len - sizeof length);

    memcpy(bytes->str, &length, sizeof length);
    return g_string_free_to_bytes(g_steal_pointer(&bytes));
}
