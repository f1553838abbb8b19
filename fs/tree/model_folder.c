#include "fs/tree/model_folder.h"

#include "codec/model/document.h"
#include "codec/model/folder/belonging.h"
#include "fs/catalog/folder_scan.h"

#include <string.h>

/* The model of a folder, as it is now. */
struct model {
    struct qfs_snapshot *snapshot; /* of the store's folder that it is in */
    struct qfs_version *version;
    struct qfs_document_set *documents;
};

static bool is_top(const struct qfs_entry_list *list)
{
    return g_str_equal(list->directory->inner, ".");
}

static bool wants_weights(const struct qfs_entry_list *list)
{
    return is_top(list) && (!list->only || g_str_has_suffix(list->only, ".safetensors"));
}

/* A whole view is the same inode as the one beside the folder, so that the two share their pages.
 */
static void add_weights(struct qfs_entry_list *list, struct qfs_version *version)
{
    struct qfs_attributes attributes = qfs_attributes_of_views(list->store, version);
    g_autofree char *beside = g_strconcat(list->directory->label, QFS_VIEW_SUFFIX, NULL);
    guint count = version->summary.views->len;

    for (guint i = count > 1; i < count; i++) {
        const char *name = qfs_summary_view(&version->summary, i)->name;

        if (!qfs_entry_list_wants(list, name))
            continue;

        struct qfs_entry *view =
            qfs_entry_of_view(list, i ? list->directory->path : version->sources->folder,
                              i ? name : beside, version, i, &attributes);

        g_free(view->name);
        view->name = g_strdup(name);
        qfs_entry_list_add(list, view);
    }
}

static bool add_document(struct qfs_entry_list *list, const struct model *model,
                         const struct qfs_document *document, GError **error)
{
    const char *inner = list->directory->inner;
    size_t skipped = is_top(list) ? 0 : strlen(inner) + 1;

    if (skipped && (!g_str_has_prefix(document->name, inner) || document->name[skipped - 1] != '/'))
        return true;

    const char *rest = document->name + skipped;
    g_autofree char *name = g_strndup(rest, strcspn(rest, "/"));
    g_autoptr(qfs_entry) entry = NULL;

    if (!qfs_entry_list_wants(list, name))
        return true;
    if (strchr(rest, '/'))
        entry = qfs_entry_of_subfolder(list, name, NULL);
    else if (document->text)
        entry = qfs_entry_of_document(list, name, model->version, model->documents, document->text);
    else if (!qfs_entry_of_stored(list, model->snapshot->folder, name, &entry, error))
        return false;
    if (entry && entry->kind != QFS_ENTRY_DIRECTORY)
        qfs_entry_list_add(list, g_steal_pointer(&entry));
    return true;
}

/* Replaces the entry of a side file with its cleaned text, if it announces a quantization. */
static bool clean(struct qfs_entry_list *list, const struct model *model, struct qfs_entry **entry,
                  GError **error)
{
    struct qfs_catalog *catalog = list->store->catalog;
    g_autoptr(qfs_entry) stored = qfs_entry_ref(*entry);
    g_autoptr(qfs_version) version =
        qfs_catalog_version(catalog, model->snapshot, stored->name, QFS_CHECK_ALL_FILES);
    g_autoptr(qfs_document_set) cleaned = NULL;

    if (!qfs_sources_check_lookups(version->sources, error))
        return false;
    if (!qfs_sources_first_present(version->sources))
        return qfs_fail_as(error, ESTALE, "%s: it has gone", stored->path);
    cleaned = qfs_catalog_documents(catalog, version, model->snapshot, error);
    if (cleaned && cleaned->documents->len > 0) {
        qfs_entry_unref(*entry);
        *entry =
            qfs_entry_of_document(list, stored->name, version, cleaned,
                                  g_array_index(cleaned->documents, struct qfs_document, 0).text);
    }
    return cleaned != NULL;
}

/* `stored` is the store's folder that the list's directory mirrors. */
static bool add_side_file(struct qfs_entry_list *list, const struct model *model,
                          const char *stored, const char *name, GError **error)
{
    unsigned kinds = model->documents->belongings;
    g_autofree char *path = qfs_path_join(list->directory->inner, name);
    g_autoptr(qfs_entry) entry = NULL;

    if (!qfs_entry_list_wants(list, name) ||
        (!qfs_belonging_includes(kinds, path, false) && !qfs_belonging_includes(kinds, path, true)))
        return true;
    if (!qfs_entry_of_stored(list, stored, name, &entry, error))
        return false;
    if (!entry || !qfs_belonging_includes(kinds, path, entry->kind == QFS_ENTRY_DIRECTORY))
        return true;
    if (entry->kind == QFS_ENTRY_DIRECTORY) {
        qfs_entry_list_add(list, qfs_entry_of_subfolder(list, name, entry));
        return true;
    }
    if (qfs_belonging_may_announce(path, (uint64_t)entry->stat.st_size) &&
        !clean(list, model, &entry, error))
        return false;
    qfs_entry_list_add(list, g_steal_pointer(&entry));
    return true;
}

static bool add_side_files(struct qfs_entry_list *list, const struct model *model, GError **error)
{
    g_autofree char *stored = is_top(list)
                                  ? g_strdup(model->snapshot->folder)
                                  : qfs_path_join(model->snapshot->folder, list->directory->inner);

    if (!model->documents->belongings)
        return true;
    if (list->only)
        return add_side_file(list, model, stored, list->only, error);

    g_autoptr(qfs_snapshot) snapshot = qfs_catalog_snapshot(list->store->catalog, stored, error);

    for (guint i = 0; snapshot && i < snapshot->names->len; i++) {
        if (!add_side_file(list, model, stored, snapshot->names->pdata[i], error))
            return false;
    }
    return snapshot != NULL;
}

bool qfs_model_folder_gather(struct qfs_entry_list *list, GError **error)
{
    const struct qfs_entry *folder = list->directory;
    struct qfs_catalog *catalog = list->store->catalog;
    enum qfs_check check = wants_weights(list) ? QFS_CHECK_ALL_FILES : QFS_CHECK_KEY_FILES;
    g_autoptr(qfs_snapshot) snapshot = qfs_catalog_snapshot(catalog, folder->model_folder, error);
    g_autoptr(GArray) found = snapshot ? qfs_folder_scan(catalog, snapshot, folder->label, check,
                                                         &list->is_outdated, error)
                                       : NULL;

    if (!found)
        return false;

    struct qfs_version *version =
        found->len ? g_array_index(found, struct qfs_found_model, 0).version : NULL;

    if (!version || version->problem)
        return qfs_fail_as(error, ESTALE, "%s: its model has gone", folder->path);

    g_autoptr(qfs_document_set) documents =
        qfs_catalog_documents(catalog, version, snapshot, error);
    const struct model model = {snapshot, version, documents};

    if (documents && documents->has_weights && wants_weights(list))
        add_weights(list, version);
    for (guint i = 0; documents && i < documents->documents->len; i++) {
        if (!add_document(list, &model,
                          &g_array_index(documents->documents, struct qfs_document, i), error))
            return false;
    }
    return documents && add_side_files(list, &model, error);
}
