#include "fs/store/folder.h"

#include "codec/model/folder.h"
#include "fs/store/entries.h"

static const struct qfs_member *member_at(const struct qfs_asset *asset, guint index)
{
    return &g_array_index(asset->summary.members, struct qfs_member, index);
}

/*
 * A whole view is the same inode as the one beside the folder, so that the two share their pages.
 */
static void add_weights(GPtrArray *entries, struct qfs_tree *tree, const char *folder,
                        const char *path, const struct qfs_item *item)
{
    struct qfs_asset *weights = item->asset;
    guint count = weights->summary.members->len;

    if (count == 1) {
        g_autofree char *name = qfs_tree_item_name(item);
        struct qfs_entry *view = qfs_entries_made(tree, QFS_ENTRY_VIEW, folder, name, weights, 0);

        qfs_entry_rename(view, member_at(weights, 0)->name);
        g_ptr_array_add(entries, view);
    }
    for (guint i = 1; i < count; i++)
        g_ptr_array_add(entries, qfs_entries_made(tree, QFS_ENTRY_VIEW, path,
                                                  member_at(weights, i)->name, weights, i));
}

static bool add_stored(GPtrArray *entries, struct qfs_tree *tree, const char *folder,
                       const char *name, GError **error)
{
    g_autoptr(qfs_entry) entry = NULL;
    bool ok = qfs_entries_list_stored(tree, folder, name, &entry, error);

    if (entry && entry->kind == QFS_ENTRY_FILE)
        g_ptr_array_add(entries, g_steal_pointer(&entry));
    return ok;
}

static bool has_member(const struct qfs_asset *asset, const char *name)
{
    for (guint i = 0; i < asset->summary.members->len; i++) {
        if (g_str_equal(member_at(asset, i)->name, name))
            return true;
    }
    return false;
}

GPtrArray *qfs_folder_entries(struct qfs_tree *tree, const char *folder,
                              const struct qfs_listing *listing, const struct qfs_item *item,
                              GError **error)
{
    g_autoptr(qfs_asset) documents = qfs_catalog_documents(tree->catalog, item->asset);
    g_autofree char *name = g_strconcat(item->label, QFS_FOLDER_SUFFIX, NULL);
    g_autofree char *path = qfs_path_join(folder, name);

    if (documents->kind != QFS_ASSET_MODEL && !qfs_asset_is_current(item->asset))
        return qfs_null(qfs_fail_as(error, ESTALE, "%s: its model has changed", path));
    if (documents->kind != QFS_ASSET_MODEL)
        return qfs_null(qfs_fail_as(error, EIO, "%s: its files cannot be made", path));

    g_autoptr(GPtrArray) entries = qfs_entries_new();

    add_weights(entries, tree, folder, path, item);
    for (guint i = 0; i < documents->summary.members->len; i++) {
        const struct qfs_member *member = member_at(documents, i);

        if (!member->is_stored)
            g_ptr_array_add(entries, qfs_entries_made(tree, QFS_ENTRY_DOCUMENT, path, member->name,
                                                      documents, i));
        else if (!add_stored(entries, tree, folder, member->name, error))
            return NULL;
    }
    for (guint i = 0; documents->summary.side_files && i < listing->names->len; i++) {
        const char *file = listing->names->pdata[i];

        if (qfs_folder_takes(file) && !has_member(documents, file) &&
            !add_stored(entries, tree, folder, file, error))
            return NULL;
    }
    return g_steal_pointer(&entries);
}
