#include "codec/model/folder/way_back.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/architecture.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

#define SHOWN_KEY "qfs.shown_prefix"
#define ORIGINAL_KEY "qfs.original_prefix"
#define DROPPED_PREFIX "qfs.dropped."
#define EXTRAS_KEY "qfs.extras"

char *qfs_way_back_name(const struct qfs_way_back *way, const char *shown)
{
    if (!g_str_has_prefix(shown, way->shown_prefix))
        return g_strdup(shown);
    return g_strconcat(way->original_prefix, shown + strlen(way->shown_prefix), NULL);
}

void qfs_way_back_write(const struct qfs_way_back *way, struct qfs_gguf_writer *writer)
{
    qfs_gguf_add_text(writer, SHOWN_KEY, way->shown_prefix, strlen(way->shown_prefix));
    qfs_gguf_add_text(writer, ORIGINAL_KEY, way->original_prefix, strlen(way->original_prefix));
    qfs_gguf_add_u32(writer, EXTRAS_KEY, way->extras->len);
    for (guint i = 0; i < way->dropped->len; i++) {
        g_autofree char *key = g_strconcat(DROPPED_PREFIX, way->dropped->pdata[i], NULL);

        qfs_gguf_add_u32(writer, key, 1);
    }
}

static bool is_unlisted(const struct qfs_tensor *tensor)
{
    return g_str_has_prefix(tensor->name, QFS_GGUF_UNLISTED_PREFIX);
}

bool qfs_way_back_is_open(const struct qfs_model *model)
{
    uint64_t count = 0;

    for (guint i = 0; i < model->tensors->len; i++)
        count += is_unlisted(model->tensors->pdata[i]);
    return count == qfs_gguf_count(model->container, EXTRAS_KEY, 0);
}

bool qfs_way_back_follow(struct qfs_model *model, GError **error)
{
    g_autofree char *shown = qfs_gguf_text(model->container, SHOWN_KEY, error);
    g_autofree char *original = shown ? qfs_gguf_text(model->container, ORIGINAL_KEY, error) : NULL;
    g_autoptr(GPtrArray) tensors = qfs_tensors_new();
    /* Of what the rows find, only the tensors are wanted: the file carries its own documents. */
    g_autoptr(qfs_model) listed = g_new(struct qfs_model, 1);

    *listed = (struct qfs_model){model->container, qfs_tensors_new(), .notes = g_string_new(NULL)};
    for (guint i = 0; i < model->tensors->len; i++) {
        const struct qfs_tensor *tensor = model->tensors->pdata[i];

        if (is_unlisted(tensor))
            g_ptr_array_add(
                tensors, qfs_tensor_copy(tensor, tensor->name + strlen(QFS_GGUF_UNLISTED_PREFIX)));
        else
            g_ptr_array_add(listed->tensors, qfs_tensor_copy(tensor, tensor->name));
    }

    bool ok = original && qfs_mapping_architecture(listed, error);

    listed->container = NULL;
    for (guint i = 0; ok && i < listed->tensors->len; i++) {
        const struct qfs_tensor *tensor = listed->tensors->pdata[i];
        g_autofree char *key = g_strconcat(DROPPED_PREFIX, tensor->name, NULL);
        g_autofree char *name =
            qfs_way_back_name(&(struct qfs_way_back){shown, original}, tensor->name);

        if (!qfs_gguf_has(model->container, key))
            g_ptr_array_add(tensors, qfs_tensor_copy(tensor, name));
    }
    if (!ok)
        return false;
    g_ptr_array_unref(model->tensors);
    model->tensors = g_steal_pointer(&tensors);
    return true;
}
