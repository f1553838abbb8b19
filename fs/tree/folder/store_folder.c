#include "fs/tree/folder/store_folder.h"

#include "fs/tree/folder/model_files.h"

static bool add_stored(struct qfs_entry_list *list, const char *name, GError **error)
{
    struct qfs_entry *entry;
    bool ok = qfs_entry_of_stored(list, list->directory->path, name, &entry, error);

    if (entry)
        qfs_entry_list_add(list, entry);
    return ok;
}

/* Adds DIR-bf16/, if `name` is the folder of a diffusers pipeline. */
static bool add_pipeline(struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                         const char *name, GError **error)
{
    g_autofree char *twin = g_strconcat(name, list->store->suffixes.folder, NULL);
    g_autofree char *index = g_strconcat(name, "/" QFS_PIPELINE_INDEX_NAME, NULL);
    g_autofree char *path = qfs_path_join(snapshot->folder, index);
    g_autoptr(qfs_entry) stored = NULL;
    struct stat stat;

    if (!qfs_entry_list_wants(list, twin) || qfs_snapshot_has(snapshot, twin) ||
        !qfs_snapshot_has(snapshot, name))
        return true;
    if (!qfs_root_stat(&list->store->root, path, &stat))
        return !qfs_error_is_surely_transient(errno) || qfs_fail_errno(error, "%s", path);
    if (!qfs_entry_of_stored(list, snapshot->folder, name, &stored, error))
        return false;
    if (stored && stored->kind == QFS_ENTRY_DIRECTORY)
        qfs_entry_list_add(list, qfs_entry_of_twin(list, twin, stored));
    return true;
}

static bool add_pipelines(struct qfs_entry_list *list, const struct qfs_snapshot *snapshot,
                          GError **error)
{
    for (guint i = 0, count = list->entries->len; i < count; i++) {
        const struct qfs_entry *entry = list->entries->pdata[i];

        if (entry->kind == QFS_ENTRY_DIRECTORY && !add_pipeline(list, snapshot, entry->name, error))
            return false;
    }
    return true;
}

bool qfs_store_folder_gather(struct qfs_entry_list *list, GError **error)
{
    const char *only = list->only;
    g_autofree char *label = only ? qfs_model_files_label(list->store, only) : NULL;
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_snapshot) snapshot =
        !only || label ? qfs_entry_list_snapshot(list, list->directory->path, &failure) : NULL;

    /* A directory that may not be listed still shows what it has. */
    if (only && (!label || (snapshot ? qfs_snapshot_has(snapshot, only) : failure->code == EACCES)))
        return add_stored(list, only, error);
    if (!snapshot)
        return qfs_fail_as(error, failure->code, "%s", failure->message);
    for (guint i = 0; !only && i < snapshot->names->len; i++) {
        if (!add_stored(list, snapshot->names->pdata[i], error))
            return false;
    }

    enum qfs_check check = only && g_str_has_suffix(only, list->store->suffixes.folder)
                               ? QFS_CHECK_KEY_FILES
                               : QFS_CHECK_ALL_FILES;
    g_autoptr(GArray) models =
        qfs_folder_scan(list->store->catalog, snapshot, label, check, &list->is_outdated, error);
    /* There, a loader would take the view for a shard or a variant of its source. */
    unsigned listed =
        QFS_BESIDE_FOLDER | (only || qfs_snapshot_is_checkpoint(snapshot) ? 0 : QFS_BESIDE_VIEW);

    for (guint i = 0; models && i < models->len; i++)
        qfs_model_files_add_beside(list, snapshot,
                                   &g_array_index(models, struct qfs_found_model, i), listed);
    return models && (only ? add_pipeline(list, snapshot, label, error)
                           : add_pipelines(list, snapshot, error));
}
