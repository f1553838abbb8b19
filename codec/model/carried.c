#include "codec/model/carried.h"

#include "codec/container/gguf_field.h"
#include "codec/model/folder.h"

#include <string.h>

#define VERSION_KEY "qfs.carried"
#define PREFIX VERSION_KEY "."

enum {
    VERSION = 1,
};

void qfs_carried_write(struct qfs_gguf_writer *writer, const GArray *documents)
{
    qfs_gguf_add_u32(writer, VERSION_KEY, VERSION);
    for (guint i = 0; i < documents->len; i++) {
        const struct qfs_document *document = &g_array_index(documents, struct qfs_document, i);
        g_autofree char *key = g_strconcat(PREFIX, document->name, NULL);
        gsize size;
        const char *text = g_bytes_get_data(document->text, &size);

        if (g_utf8_validate(key, -1, NULL) && g_utf8_validate_len(text, size, NULL))
            qfs_gguf_add_text(writer, key, text, size);
    }
}

bool qfs_mapping_carried(struct qfs_model *model, GError **error)
{
    if (!qfs_gguf_has(model->container, VERSION_KEY))
        return true;
    if (qfs_gguf_count(model->container, VERSION_KEY, 0) != VERSION)
        return qfs_fail(error, "a later qfs wrote it");

    GPtrArray *same = qfs_tensors_new();

    g_ptr_array_extend_and_steal(same, model->tensors);
    model->tensors = same;
    model->is_carrying = true;
    return true;
}

bool qfs_carried_add_documents(const struct qfs_model *model, GArray *documents, GError **error)
{
    g_autoptr(GList) keys =
        model->is_carrying
            ? g_list_sort(g_hash_table_get_keys(model->container->fields), (GCompareFunc)strcmp)
            : NULL;

    for (const GList *key = keys; key && documents->len < QFS_CARRIED_FILES_MAX; key = key->next) {
        const char *name =
            g_str_has_prefix(key->data, PREFIX) ? (const char *)key->data + strlen(PREFIX) : "";

        if (!*name || strchr(name, '/') || strlen(name) > NAME_MAX || !qfs_folder_takes(name))
            continue;

        g_autofree char *text = qfs_gguf_text(model->container, key->data, error);

        if (!text)
            return false;
        qfs_documents_add(documents, name, g_string_new(text));
    }
    return true;
}
