#include "fs/tree/folder/model_files.h"

#include "codec/base/text.h"
#include "codec/model/document.h"
#include "codec/model/folder/belonging.h"

#include <string.h>

char *qfs_model_files_label(const struct qfs_store *store, const char *name)
{
    const struct qfs_suffixes *suffixes = &store->suffixes;

    return qfs_text_strip_suffix(
        name, (const char *const[]){suffixes->view, suffixes->error, suffixes->folder, NULL});
}

/* A name in the store is never given to a view, even if the mount hides what bears it. */
static bool is_free(const struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                    const char *name)
{
    return qfs_entry_list_wants(list, name) && !qfs_snapshot_has(snapshot, name);
}

void qfs_model_files_add_view(struct qfs_entry_list *list, const struct qfs_found_model *model,
                              const char *name)
{
    if (!qfs_entry_list_wants(list, name))
        return;

    struct qfs_attributes attributes = qfs_attributes_of_views(list->store, model->version);

    qfs_entry_list_add(list, qfs_entry_of_view(list, name, model, 0, &attributes));
}

void qfs_model_files_add_beside(struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                                const struct qfs_found_model *model, unsigned listed)
{
    const struct qfs_suffixes *suffixes = &list->store->suffixes;
    struct qfs_version *version = model->version;
    g_autofree char *file =
        g_strconcat(model->label, version->problem ? suffixes->error : suffixes->view, NULL);
    g_autofree char *folder = g_strconcat(model->label, suffixes->folder, NULL);

    if (version->problem) {
        if (is_free(list, snapshot, file))
            qfs_entry_list_add(list, qfs_entry_of_error(list, file, version));
        return;
    }
    if ((list->only || listed & QFS_BESIDE_VIEW) && is_free(list, snapshot, file))
        qfs_model_files_add_view(list, model, file);
    if ((list->only || listed & QFS_BESIDE_FOLDER) && is_free(list, snapshot, folder))
        qfs_entry_list_add(list, qfs_entry_of_model_folder(list, folder, model->label, version));
}

/* Where a model is shown whole its shards still open, since their paths lead there. */
static void add_weights(struct qfs_entry_list *list, const struct qfs_loadable *model)
{
    const struct qfs_version *version = model->found->version;
    struct qfs_attributes attributes = qfs_attributes_of_views(list->store, version);
    guint count = version->summary.views->len;
    guint end = model->is_sharded || list->only ? count : 1;

    for (guint i = model->is_sharded && count > 1; i < end; i++) {
        const char *name = qfs_summary_view(&version->summary, i)->name;

        if (qfs_entry_list_wants(list, name))
            qfs_entry_list_add(list, qfs_entry_of_view(list, name, model->found, i, &attributes));
    }
}

static bool add_document(struct qfs_entry_list *list, const struct qfs_loadable *model,
                         const struct qfs_document *document, GError **error)
{
    struct qfs_version *version = model->found->version;
    const char *inner = model->inner;
    size_t skipped = g_str_equal(inner, ".") ? 0 : strlen(inner) + 1;

    if (skipped && (!g_str_has_prefix(document->name, inner) || document->name[skipped - 1] != '/'))
        return true;

    const char *rest = document->name + skipped;
    g_autofree char *name = g_strndup(rest, strcspn(rest, "/"));
    g_autofree char *path = qfs_path_join(inner, name);
    g_autoptr(qfs_entry) entry = NULL;

    if (!qfs_entry_list_wants(list, name) ||
        (!model->is_sharded && g_str_has_suffix(name, ".safetensors" QFS_INDEX_SUFFIX) && !skipped))
        return true;
    if (strchr(rest, '/'))
        entry = qfs_entry_of_subfolder(list, model->found, path, NULL);
    else if (document->text)
        entry = qfs_entry_of_document(list, name, version, model->documents, document->text);
    else if (!qfs_entry_of_stored(list, version->sources->folder, name, &entry, error))
        return false;
    if (entry && entry->kind != QFS_ENTRY_DIRECTORY)
        qfs_entry_list_add(list, g_steal_pointer(&entry));
    return true;
}

bool qfs_model_files_add(struct qfs_entry_list *list, const struct qfs_loadable *model,
                         GError **error)
{
    const GArray *documents = model->documents->documents;

    if (model->documents->has_weights && g_str_equal(model->inner, ".") &&
        (!list->only || g_str_has_suffix(list->only, ".safetensors")))
        add_weights(list, model);
    for (guint i = 0; i < documents->len; i++) {
        if (!add_document(list, model, &g_array_index(documents, struct qfs_document, i), error))
            return false;
    }
    return true;
}

bool qfs_model_files_add_cleaned(struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                                 const char *path, struct qfs_entry *stored, GError **error)
{
    if (!qfs_belonging_may_announce(path, (uint64_t)stored->stat.st_size)) {
        qfs_entry_list_add(list, qfs_entry_ref(stored));
        return true;
    }

    struct qfs_catalog *catalog = list->store->catalog;
    g_autoptr(qfs_version) version =
        qfs_catalog_version(catalog, snapshot, stored->name, QFS_CHECK_ALL_FILES);

    if (!qfs_sources_check_lookups(version->sources, error))
        return false;
    if (!qfs_sources_first_present(version->sources))
        return qfs_fail_as(error, ESTALE, "%s: it has gone", stored->path);

    g_autoptr(qfs_document_set) cleaned = qfs_catalog_documents(catalog, version, snapshot, error);

    if (cleaned)
        qfs_entry_list_add(
            list, cleaned->documents->len == 0
                      ? qfs_entry_ref(stored)
                      : qfs_entry_of_document(
                            list, stored->name, version, cleaned,
                            g_array_index(cleaned->documents, struct qfs_document, 0).text));
    return cleaned != NULL;
}
