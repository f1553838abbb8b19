#include "codec/model/document.h"

#include <string.h>

static void document_clear(void *pointer)
{
    struct qfs_document *document = pointer;

    g_free(document->name);
    g_clear_pointer(&document->text, g_bytes_unref);
}

GArray *qfs_documents_new(void)
{
    GArray *documents = g_array_new(FALSE, FALSE, sizeof(struct qfs_document));

    g_array_set_clear_func(documents, document_clear);
    return documents;
}

void qfs_documents_add(GArray *documents, const char *name, GString *text)
{
    struct qfs_document document = {g_strdup(name), text ? g_string_free_to_bytes(text) : NULL};

    g_array_append_val(documents, document);
}

void qfs_documents_add_json(GArray *documents, const char *name, const cJSON *json)
{
    g_autofree char *text = cJSON_Print(json);

    qfs_documents_add(documents, name, g_string_append_c(g_string_new(text), '\n'));
}

static const struct qfs_document *find(const GArray *documents, const char *name)
{
    for (guint i = 0; i < documents->len; i++) {
        if (g_str_equal(g_array_index(documents, struct qfs_document, i).name, name))
            return &g_array_index(documents, struct qfs_document, i);
    }
    return NULL;
}

void qfs_documents_remove(GArray *documents, const char *name)
{
    const struct qfs_document *document = find(documents, name);

    if (document)
        g_array_remove_index(documents, (guint)(document - (struct qfs_document *)documents->data));
}

bool qfs_documents_have(const GArray *documents, const char *name)
{
    return find(documents, name) != NULL;
}

GBytes *qfs_documents_text(const GArray *documents, const char *name)
{
    const struct qfs_document *document = find(documents, name);

    return document ? document->text : NULL;
}

cJSON *qfs_document_json(const struct qfs_document *document)
{
    gsize size = 0;
    const char *bytes = document->text ? g_bytes_get_data(document->text, &size) : "";
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    size_t mark = g_str_has_prefix(text->str, "\ufeff") ? strlen("\ufeff") : 0;

    return qfs_json_parse_python(text->str + mark, size - mark, NULL);
}
