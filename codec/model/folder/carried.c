#include "codec/model/folder/carried.h"

#include "codec/base/parse_budget.h"
#include "codec/container/gguf_field.h"
#include "codec/model/document.h"
#include "codec/model/folder/belonging.h"

#include <limits.h>
#include <string.h>

#define VERSION_KEY "qfs.carried"
#define FILE_PREFIX VERSION_KEY "."
#define METADATA_PREFIX "qfs.metadata."
#define STEM_KEY "qfs.weights_stem"

enum {
    VERSION_SIMPLE = 1,
    VERSION_WITH_SUBFOLDERS,
    VERSION_CONVERTED,
};

static bool is_text(GBytes *bytes)
{
    gsize size;
    const char *text = g_bytes_get_data(bytes, &size);

    return g_utf8_validate_len(text, size, NULL);
}

static bool is_key(const char *key)
{
    return strlen(key) <= QFS_NAME_BYTES_MAX && g_utf8_validate(key, -1, NULL);
}

static GList *sorted_keys(GHashTable *table)
{
    return table ? g_list_sort(g_hash_table_get_keys(table), (GCompareFunc)strcmp) : NULL;
}

static bool write_document(struct qfs_gguf_writer *writer, const struct qfs_document *document,
                           GError **error)
{
    g_autofree char *key = g_strconcat(FILE_PREFIX, document->name, NULL);
    gsize size;
    const char *bytes = g_bytes_get_data(document->text, &size);

    if (!is_key(key))
        return qfs_fail(error, "GGUF cannot carry its file %s, whose name is not text",
                        document->name);
    (is_text(document->text) ? qfs_gguf_add_text : qfs_gguf_add_bytes)(writer, key, bytes, size);
    return true;
}

bool qfs_carried_write(struct qfs_gguf_writer *writer, const struct qfs_model *model,
                       const GArray *documents, const struct qfs_way_back *way_back, GError **error)
{
    const struct qfs_document *all = (const void *)documents->data;
    g_autoptr(GList) keys = sorted_keys(model->metadata);
    bool is_simple = true;

    if (documents->len > QFS_CARRIED_FILES_MAX)
        return qfs_fail(error, "it has more side files than GGUF's limit of %d",
                        QFS_CARRIED_FILES_MAX);
    for (guint i = 0; i < documents->len; i++)
        is_simple &= is_text(all[i].text) && !strchr(all[i].name, '/');
    if (way_back)
        qfs_way_back_write(way_back, writer);

    uint32_t version = is_simple ? VERSION_SIMPLE : VERSION_WITH_SUBFOLDERS;

    qfs_gguf_add_u32(writer, VERSION_KEY, way_back ? VERSION_CONVERTED : version);
    for (guint i = 0; i < documents->len; i++) {
        if (!write_document(writer, &all[i], error))
            return false;
    }
    for (const GList *key = keys; key; key = key->next) {
        g_autofree char *field = g_strconcat(METADATA_PREFIX, key->data, NULL);
        const char *text = g_hash_table_lookup(model->metadata, key->data);

        if (!is_key(field))
            return qfs_fail(error,
                            "GGUF cannot carry its metadata \"%.200s\", whose name is too long",
                            (char *)key->data);
        if (!g_str_equal(key->data, "format"))
            qfs_gguf_add_text(writer, field, text, strlen(text));
    }
    if (!g_str_equal(model->weights_stem, "model"))
        qfs_gguf_add_text(writer, STEM_KEY, model->weights_stem, strlen(model->weights_stem));
    return true;
}

bool qfs_mapping_carried(struct qfs_model *model, GError **error)
{
    uint64_t version = qfs_gguf_count(model->container, VERSION_KEY, 0);

    if (!qfs_gguf_has(model->container, VERSION_KEY))
        return true;
    if (version < VERSION_SIMPLE || version > VERSION_CONVERTED)
        return qfs_fail(error, "a later qfs wrote it");
    if (version == VERSION_CONVERTED && !qfs_way_back_is_open(model)) {
        qfs_model_note(model, "a program that rewrote it has left out tensors of the original, so "
                              "it is shown as any GGUF file");
        return true;
    }
    if (version == VERSION_CONVERTED && !qfs_way_back_follow(model, error))
        return false;
    if (qfs_gguf_has(model->container, STEM_KEY)) {
        g_autofree char *stem = qfs_gguf_text(model->container, STEM_KEY, error);

        if (!stem)
            return false;
        model->weights_stem = qfs_belonging_weights_stem(stem, NULL);
    }

    GPtrArray *same = qfs_tensors_new();

    g_ptr_array_extend_and_steal(same, model->tensors);
    model->tensors = same;
    model->is_carrying = true;
    return true;
}

/* A string or an array of bytes. These may be longer than other fields, up to a header's limit. */
static GString *read_bytes(const struct qfs_container *container, const char *key, GError **error)
{
    const struct qfs_gguf_field *field = g_hash_table_lookup(container->fields, key);
    size_t skipped = field->type == QFS_GGUF_ARRAY ? QFS_GGUF_ARRAY_PREAMBLE : 8;

    if (field->type != QFS_GGUF_ARRAY && field->type != QFS_GGUF_STRING)
        return qfs_null(qfs_fail(error, "its \"%s\" should be a string", key));
    qfs_parse_budget_add(field->size);

    g_autoptr(GString) bytes = g_string_set_size(g_string_new(NULL), field->size - skipped);

    return qfs_source_read(field->source, bytes->str, bytes->len, field->offset + skipped, error)
               ? g_steal_pointer(&bytes)
               : NULL;
}

static bool is_sound_path(const char *path)
{
    const unsigned kinds =
        QFS_WITH_SIDE_FILES | QFS_WITH_CONFIG | QFS_WITH_SUBFOLDERS | QFS_WITH_ADAPTER;
    g_auto(GStrv) names = g_strsplit(path, "/", 0);

    for (char **name = names; *name; name++) {
        if (!**name || **name == '.' || strlen(*name) > NAME_MAX)
            return false;
    }
    return *path && qfs_belonging_includes(kinds, path, false);
}

bool qfs_carried_add_documents(const struct qfs_container *container, GArray *documents,
                               GError **error)
{
    g_autoptr(GList) keys = sorted_keys(container->fields);

    for (const GList *key = keys; key; key = key->next) {
        const char *path =
            g_str_has_prefix(key->data, FILE_PREFIX) ? (char *)key->data + strlen(FILE_PREFIX) : "";

        if (!is_sound_path(path))
            continue;
        if (documents->len == QFS_CARRIED_FILES_MAX)
            return qfs_fail(error, "it carries more files than the limit of %d",
                            QFS_CARRIED_FILES_MAX);

        GString *bytes = read_bytes(container, key->data, error);

        if (!bytes)
            return false;
        qfs_documents_add(documents, path, bytes);
    }
    return true;
}

bool qfs_carried_add_metadata(const struct qfs_container *container, GHashTable *metadata,
                              GError **error)
{
    g_autoptr(GList) keys =
        qfs_gguf_has(container, VERSION_KEY) ? sorted_keys(container->fields) : NULL;

    for (const GList *key = keys; key; key = key->next) {
        if (!g_str_has_prefix(key->data, METADATA_PREFIX) || !is_key(key->data))
            continue;

        g_autoptr(GString) text = read_bytes(container, key->data, error);

        if (!text)
            return false;
        g_hash_table_insert(metadata, g_strdup((char *)key->data + strlen(METADATA_PREFIX)),
                            g_utf8_make_valid(text->str, (gssize)text->len));
    }
    return true;
}
