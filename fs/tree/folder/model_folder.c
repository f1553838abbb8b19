#include "fs/tree/folder/model_folder.h"

#include "codec/model/folder/belonging.h"
#include "fs/tree/folder/model_files.h"

struct model {
    struct qfs_loadable loadable;
    const struct qfs_snapshot *snapshot; /* of the store's folder that it is in */
};

/* `stored` is the store's folder that the list's directory mirrors. */
static bool add_side_file(struct qfs_entry_list *list, const struct model *model,
                          const char *stored, const char *name, GError **error)
{
    unsigned kinds = model->loadable.documents->belongings;
    g_autofree char *path = qfs_path_join(list->directory->inner, name);
    g_autoptr(qfs_entry) entry = NULL;

    if (!qfs_entry_list_wants(list, name) ||
        (!qfs_belonging_includes(kinds, path, false) && !qfs_belonging_includes(kinds, path, true)))
        return true;
    if (!qfs_entry_of_stored(list, stored, name, &entry, error))
        return false;
    if (!entry || !qfs_belonging_includes(kinds, path, entry->kind == QFS_ENTRY_DIRECTORY))
        return true;
    if (entry->kind != QFS_ENTRY_DIRECTORY)
        return qfs_model_files_add_cleaned(list, model->snapshot, path, entry, error);
    qfs_entry_list_add(list, qfs_entry_of_subfolder(list, model->loadable.found, path, entry));
    return true;
}

static bool add_side_files(struct qfs_entry_list *list, const struct model *model, GError **error)
{
    const char *inner = list->directory->inner;
    g_autofree char *stored = g_str_equal(inner, ".")
                                  ? g_strdup(model->snapshot->folder)
                                  : qfs_path_join(model->snapshot->folder, inner);

    if (!model->loadable.documents->belongings)
        return true;
    if (list->only)
        return add_side_file(list, model, stored, list->only, error);

    g_autoptr(qfs_snapshot) snapshot = qfs_entry_list_snapshot(list, stored, error);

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
    bool wants_weights = g_str_equal(folder->inner, ".") &&
                         (!list->only || g_str_has_suffix(list->only, ".safetensors"));
    enum qfs_check check = wants_weights ? QFS_CHECK_ALL_FILES : QFS_CHECK_KEY_FILES;
    g_autoptr(qfs_snapshot) snapshot = qfs_catalog_snapshot(catalog, folder->model_folder, error);
    g_autoptr(GArray) models = snapshot ? qfs_folder_scan(catalog, snapshot, folder->label, check,
                                                          &list->is_outdated, error)
                                        : NULL;

    if (!models)
        return false;

    const struct qfs_found_model *found = (const struct qfs_found_model *)models->data;

    if (models->len == 0 || found->version->problem)
        return qfs_fail_as(error, ESTALE, "%s: its model has gone", folder->path);

    g_autoptr(qfs_document_set) documents =
        qfs_catalog_documents(catalog, found->version, snapshot, error);
    const struct model model = {
        {found, documents, folder->inner, found->version->summary.needs_shards}, snapshot};

    return documents && qfs_model_files_add(list, &model.loadable, error) &&
           add_side_files(list, &model, error);
}
