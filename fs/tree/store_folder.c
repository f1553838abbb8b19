#include "fs/tree/store_folder.h"

#include "codec/base/text.h"
#include "fs/catalog/folder_scan.h"

static bool add_stored(struct qfs_entry_list *list, const char *name, GError **error)
{
    struct qfs_entry *entry;
    bool ok = qfs_entry_of_stored(list, list->directory->path, name, &entry, error);

    if (entry)
        qfs_entry_list_add(list, entry);
    return ok;
}

/* A name in the store is never given to a view, even if the mount hides what bears it. */
static bool is_free(const struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                    const char *name)
{
    return qfs_entry_list_wants(list, name) && !qfs_snapshot_has(snapshot, name);
}

static void add_beside(struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                       const struct qfs_found_model *model)
{
    struct qfs_version *version = model->version;
    g_autofree char *file =
        g_strconcat(model->label, version->problem ? QFS_ERROR_SUFFIX : QFS_VIEW_SUFFIX, NULL);
    g_autofree char *folder = g_strconcat(model->label, QFS_FOLDER_SUFFIX, NULL);

    if (version->problem) {
        if (is_free(list, snapshot, file))
            qfs_entry_list_add(list, qfs_entry_of_error(list, file, version));
        return;
    }
    if (is_free(list, snapshot, file)) {
        struct qfs_attributes attributes = qfs_attributes_of_views(list->store, version);

        qfs_entry_list_add(
            list, qfs_entry_of_view(list, snapshot->folder, file, version, 0, &attributes));
    }
    if (is_free(list, snapshot, folder))
        qfs_entry_list_add(list, qfs_entry_of_model_folder(list, folder, model->label, version));
}

bool qfs_store_folder_gather(struct qfs_entry_list *list, GError **error)
{
    static const char *const suffixes[] = {QFS_VIEW_SUFFIX, QFS_ERROR_SUFFIX, QFS_FOLDER_SUFFIX,
                                           NULL};
    const char *only = list->only;
    g_autofree char *label = only ? qfs_text_strip_suffix(only, suffixes) : NULL;
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_snapshot) snapshot =
        !only || label ? qfs_catalog_snapshot(list->store->catalog, list->directory->path, &failure)
                       : NULL;

    /* A directory that may not be listed still shows what it has. */
    if (only && (!label || (snapshot ? qfs_snapshot_has(snapshot, only) : failure->code == EACCES)))
        return add_stored(list, only, error);
    if (!snapshot)
        return qfs_fail_as(error, failure->code, "%s", failure->message);
    for (guint i = 0; !only && i < snapshot->names->len; i++) {
        if (!add_stored(list, snapshot->names->pdata[i], error))
            return false;
    }

    enum qfs_check check = only && g_str_has_suffix(only, QFS_FOLDER_SUFFIX) ? QFS_CHECK_KEY_FILES
                                                                             : QFS_CHECK_ALL_FILES;
    g_autoptr(GArray) models =
        qfs_folder_scan(list->store->catalog, snapshot, label, check, &list->is_outdated, error);

    for (guint i = 0; models && i < models->len; i++)
        add_beside(list, snapshot, &g_array_index(models, struct qfs_found_model, i));
    return models != NULL;
}
