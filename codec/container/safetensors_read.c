#include "codec/container/safetensors.h"

#include "codec/base/parse_budget.h"

#include <inttypes.h>
#include <string.h>

static bool read_metadata(struct qfs_container *container, const cJSON *object, GError **error)
{
    if (!cJSON_IsObject(object) && !cJSON_IsNull(object))
        return qfs_fail(error, "its " QFS_SAFETENSORS_METADATA " is not an object");
    for (const cJSON *item = object->child; item; item = item->next) {
        if (!cJSON_IsString(item))
            return qfs_fail(error, "its metadata \"%.200s\" is not a string", item->string);
        g_hash_table_insert(container->metadata, g_strdup(item->string),
                            g_strdup(item->valuestring));
        if (g_hash_table_size(container->metadata) > QFS_FIELDS_MAX)
            return qfs_fail(error, "the model has more metadata fields than the limit of %d",
                            QFS_FIELDS_MAX);
    }
    return true;
}

static bool read_tensor(struct qfs_container *container, const struct qfs_source *source,
                        const cJSON *entry, GError **error)
{
    struct qfs_stored fields = {.name = entry->string, .source = source};
    const char *type_name = qfs_json_string(qfs_json_get(entry, "dtype"));
    const cJSON *offsets = qfs_json_get(entry, "data_offsets");
    uint64_t end;

    if (!type_name)
        return qfs_fail(error, "it has no dtype");
    fields.type = qfs_dtype_by_safetensors_name(type_name);
    if (!fields.type)
        return qfs_fail(error, "it has the unknown dtype \"%.200s\"", type_name);
    if (!qfs_shape_from_json(&fields.shape, qfs_json_get(entry, "shape"), error))
        return false;
    if (!cJSON_IsArray(offsets) || cJSON_GetArraySize(offsets) != 2 ||
        !qfs_json_count(offsets->child, &fields.offset) ||
        !qfs_json_count(offsets->child->next, &end) || end < fields.offset)
        return qfs_fail(error, "its data_offsets are missing, reversed or overflowing");

    const struct qfs_stored *stored = qfs_container_add(container, &fields, error);

    if (stored && stored->size != end - fields.offset)
        return qfs_fail(error,
                        "its sizes disagree: the shape needs %" PRIu64
                        " bytes and the offsets span %" PRIu64,
                        stored->size, end - fields.offset);
    return stored != NULL;
}

static char *read_header(struct qfs_container *container, const struct qfs_source *source,
                         size_t *size, GError **error)
{
    uint64_t length;

    if (source->stat.st_size < (off_t)sizeof length)
        return qfs_null(qfs_container_fail_truncated(source, sizeof length, error));
    if (!qfs_source_read(source, &length, sizeof length, 0, error))
        return NULL;
    length = GUINT64_FROM_LE(length);
    if (length > QFS_HEADER_BYTES_MAX)
        return qfs_null(qfs_fail(error,
                                 "the file is not safetensors: its header length of %" PRIu64
                                 " bytes is over the limit of %d",
                                 length, QFS_HEADER_BYTES_MAX));
    if (sizeof length + length > (uint64_t)source->stat.st_size)
        return qfs_null(qfs_container_fail_truncated(source, sizeof length + length, error));
    if (!qfs_container_count_header(container, length, error))
        return NULL;
    *size = length;
    qfs_parse_budget_add(length);
    return qfs_source_read_text(source, length, sizeof length, error);
}

static bool read_entry(struct qfs_container *container, const struct qfs_source *source,
                       const cJSON *entry, GError **error)
{
    if (strcmp(entry->string, QFS_SAFETENSORS_METADATA) == 0)
        return read_metadata(container, entry, error);
    return read_tensor(container, source, entry, error) ||
           qfs_fail_in(error, "tensor \"%.200s\": ", entry->string);
}

bool qfs_safetensors_read(struct qfs_container *container, const struct qfs_source *source,
                          GError **error)
{
    guint first = container->tensors->len;
    size_t size = 0;
    g_autofree char *text = read_header(container, source, &size, error);
    struct qfs_json_walk walk;

    if (!text)
        return false;
    if (!qfs_json_walk_begin(&walk, text, size, error))
        return qfs_fail_in(error, "header: ");
    /* Commas count the members, which are tensors but for the metadata, if there is any. */
    if (!qfs_container_check_room(
            container, walk.commas + (walk.commas && !strstr(text, QFS_SAFETENSORS_METADATA)),
            error))
        return false;
    for (;;) {
        g_autoptr(cJSON) entry = NULL;

        if (!qfs_json_walk_next(&walk, &entry, error))
            return qfs_fail_in(error, "header: ");
        if (!entry)
            return qfs_container_place(container, first, source, sizeof(uint64_t) + size, 1, error);
        if (!read_entry(container, source, entry, error))
            return false;
    }
}
