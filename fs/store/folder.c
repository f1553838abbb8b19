#include "fs/store/folder.h"

#include "codec/base/text.h"
#include "codec/model/belonging.h"

#include <string.h>

/* One folder at or below X-bf16/, as its entries are gathered. */
struct gathering {
    struct qfs_tree *tree;
    struct qfs_asset *documents;
    const char *inner;  /* from X-bf16/ */
    const char *stored; /* the store's folder that it mirrors */
    const char *shown;  /* its own path in the mount */
    GPtrArray *entries;
    GHashTable *names; /* of those */
};

static const struct qfs_member *member_at(const struct qfs_asset *asset, guint index)
{
    return &g_array_index(asset->summary.members, struct qfs_member, index);
}

/* Takes over the entry. The first of a name stays. */
static void add(struct gathering *gathering, struct qfs_entry *entry)
{
    if (g_hash_table_contains(gathering->names, entry->name)) {
        qfs_entry_unref(entry);
        return;
    }
    g_hash_table_add(gathering->names, entry->name);
    g_ptr_array_add(gathering->entries, entry);
}

/* A whole view is the same inode as the one beside the folder, so that the two share their pages.
 */
static void add_weights(struct gathering *gathering, const struct qfs_item *item)
{
    struct qfs_asset *weights = item->asset;
    guint count = weights->summary.members->len;

    if (count == 1) {
        g_autofree char *name = qfs_tree_item_name(item);
        struct qfs_entry *view =
            qfs_entries_made(gathering->tree, QFS_ENTRY_VIEW, gathering->stored, name, weights, 0);

        qfs_entry_rename(view, member_at(weights, 0)->name);
        add(gathering, view);
    }
    for (guint i = 1; i < count; i++)
        add(gathering, qfs_entries_made(gathering->tree, QFS_ENTRY_VIEW, gathering->shown,
                                        member_at(weights, i)->name, weights, i));
}

static bool add_stored_file(struct gathering *gathering, const char *name, GError **error)
{
    g_autoptr(qfs_entry) entry = NULL;
    bool ok = qfs_entries_list_stored(gathering->tree, gathering->stored, name, &entry, error);

    if (entry && entry->kind == QFS_ENTRY_FILE)
        add(gathering, g_steal_pointer(&entry));
    return ok;
}

/* The kernel allows a folder only one name, so a subfolder is an inode of its own. */
static void add_subfolder(struct gathering *gathering, const char *name, const struct stat *like)
{
    struct qfs_entry *entry = qfs_entry_new(QFS_ENTRY_FOLDER, gathering->shown, name, like);

    entry->member = 1 + !g_str_equal(gathering->inner, ".");
    for (const char *at = gathering->inner; *at; at++)
        entry->member += *at == '/';
    entry->stat.st_mode = like->st_mode;
    qfs_entry_seal(entry, &gathering->tree->secret);
    add(gathering, entry);
}

static bool add_document(struct gathering *gathering, guint index, GError **error)
{
    const struct qfs_member *member = member_at(gathering->documents, index);
    size_t skipped = g_str_equal(gathering->inner, ".") ? 0 : strlen(gathering->inner) + 1;

    if (skipped &&
        (!g_str_has_prefix(member->name, gathering->inner) || member->name[skipped - 1] != '/'))
        return true;

    const char *rest = member->name + skipped;
    g_autofree char *name = g_strndup(rest, strcspn(rest, "/"));

    if (member->is_stored)
        return add_stored_file(gathering, name, error);

    g_autoptr(qfs_entry) entry =
        qfs_entries_made(gathering->tree, strchr(rest, '/') ? QFS_ENTRY_FOLDER : QFS_ENTRY_DOCUMENT,
                         gathering->shown, name, gathering->documents, index);

    if (entry->kind == QFS_ENTRY_FOLDER)
        add_subfolder(gathering, name, &entry->stat);
    else
        add(gathering, g_steal_pointer(&entry));
    return true;
}

static bool add_side_file(struct gathering *gathering, const char *name, GError **error)
{
    unsigned kinds = gathering->documents->summary.belongings;
    g_autofree char *path = qfs_path_join(gathering->inner, name);
    g_autoptr(qfs_entry) entry = NULL;

    if (g_hash_table_contains(gathering->names, name) ||
        (!qfs_belonging_includes(kinds, path, false) && !qfs_belonging_includes(kinds, path, true)))
        return true;
    if (!qfs_entries_list_stored(gathering->tree, gathering->stored, name, &entry, error))
        return false;
    if (!entry || !qfs_belonging_includes(kinds, path, entry->kind == QFS_ENTRY_DIRECTORY))
        return true;
    if (entry->kind == QFS_ENTRY_DIRECTORY) {
        add_subfolder(gathering, name, &entry->stat);
        return true;
    }

    g_autoptr(qfs_asset) cleaned =
        qfs_belonging_may_announce(path, (uint64_t)entry->stat.st_size)
            ? qfs_catalog_documents(gathering->tree->catalog, gathering->stored, name)
            : NULL;

    if (cleaned && cleaned->problem)
        return qfs_fail_as(error, EIO, "%s", cleaned->problem);
    add(gathering, cleaned && cleaned->kind == QFS_ASSET_MODEL
                       ? qfs_entries_made(gathering->tree, QFS_ENTRY_DOCUMENT, gathering->shown,
                                          name, cleaned, 0)
                       : g_steal_pointer(&entry));
    return true;
}

static bool add_side_files(struct gathering *gathering, const char *only, GError **error)
{
    if (!gathering->documents->summary.belongings)
        return true;
    if (only)
        return add_side_file(gathering, only, error);

    g_autoptr(qfs_listing) listing =
        qfs_catalog_listing(gathering->tree->catalog, gathering->stored, error);

    for (guint i = 0; listing && i < listing->names->len; i++) {
        if (!add_side_file(gathering, listing->names->pdata[i], error))
            return false;
    }
    return listing != NULL;
}

GPtrArray *qfs_folder_entries(struct qfs_tree *tree, const char *folder,
                              const struct qfs_item *item, const char *inner, const char *only,
                              GError **error)
{
    g_autoptr(qfs_asset) documents =
        qfs_catalog_documents(tree->catalog, folder, item->asset->file);
    g_autofree char *name = g_strconcat(item->label, QFS_FOLDER_SUFFIX, NULL);
    g_autofree char *path = qfs_path_join(folder, name);
    bool is_top = g_str_equal(inner, ".");

    if (documents->kind != QFS_ASSET_MODEL && !qfs_asset_is_current(item->asset))
        return qfs_null(qfs_fail_as(error, ESTALE, "%s: its model has changed", path));
    if (documents->kind != QFS_ASSET_MODEL)
        return qfs_null(qfs_fail_as(error, EIO, "%s: its files cannot be made", path));

    g_autoptr(GPtrArray) entries = qfs_entries_new();
    g_autoptr(GHashTable) names = g_hash_table_new(qfs_text_hash, g_str_equal);
    g_autofree char *stored = is_top ? g_strdup(folder) : qfs_path_join(folder, inner);
    g_autofree char *shown = is_top ? g_strdup(path) : qfs_path_join(path, inner);
    struct gathering gathering = {tree, documents, inner, stored, shown, entries, names};

    if (is_top && !documents->summary.is_unloadable)
        add_weights(&gathering, item);
    for (guint i = 0; i < documents->summary.members->len; i++) {
        if (!add_document(&gathering, i, error))
            return NULL;
    }
    return add_side_files(&gathering, only, error) ? g_steal_pointer(&entries) : NULL;
}
