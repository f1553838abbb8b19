#include "fs/store/entries.h"

#include "fs/store/access.h"

#include <fcntl.h>
#include <string.h>

GPtrArray *qfs_entries_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)qfs_entry_unref);
}

static void narrow_to_sources(const struct qfs_tree *tree, struct qfs_entry *entry,
                              const struct qfs_sources *sources)
{
    for (guint i = 0; tree->shared && i < sources->files->len; i++) {
        const struct qfs_source *source = sources->files->pdata[i];

        if (source->stat.st_mode)
            qfs_access_narrow(&entry->stat, tree->root, source->path, &source->stat);
    }
}

/* Whether a directory is `folder` or one above it, as one behind a link may be. */
static bool is_ancestor(const struct qfs_tree *tree, const char *folder,
                        const struct stat *directory)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    struct stat above;

    if (fstatat(tree->root, folder, &above, 0) == 0 && above.st_dev == directory->st_dev &&
        above.st_ino == directory->st_ino)
        return true;
    return strcmp(folder, ".") != 0 && is_ancestor(tree, parent, directory);
}

struct qfs_entry *qfs_entries_stored(struct qfs_tree *tree, const char *folder, const char *name,
                                     GError **error)
{
    g_autofree char *path = qfs_path_join(folder, name);
    struct stat stat = {0};

    if (g_strcmp0(path, tree->hidden) != 0 && fstatat(tree->root, path, &stat, 0) != 0)
        return qfs_null(qfs_fail_errno(error, "%s", path));

    bool is_file = S_ISREG(stat.st_mode);

    if (!is_file &&
        (!S_ISDIR(stat.st_mode) || (strcmp(name, ".") != 0 && is_ancestor(tree, folder, &stat))))
        return qfs_null(qfs_fail_as(error, ENOENT, "%s: it is not shown", path));

    struct qfs_entry *entry =
        qfs_entry_new(is_file ? QFS_ENTRY_FILE : QFS_ENTRY_DIRECTORY, folder, name, &stat);

    if (is_file)
        entry->asset = qfs_asset_new_file(tree->root, folder, name, &stat);
    if (tree->shared)
        qfs_access_narrow(&entry->stat, tree->root, path, &stat);
    qfs_entry_seal(entry, &tree->secret);
    return entry;
}

struct qfs_entry *qfs_entries_made(struct qfs_tree *tree, enum qfs_entry_kind kind,
                                   const char *folder, const char *name, struct qfs_asset *asset,
                                   unsigned member)
{
    struct qfs_entry *entry =
        qfs_entry_new(kind, folder, name, &qfs_sources_first_present(asset->sources)->stat);

    narrow_to_sources(tree, entry, asset->sources);
    if (kind == QFS_ENTRY_FOLDER) {
        entry->stat.st_mode =
            S_IFDIR | (entry->stat.st_mode & 0444) | (entry->stat.st_mode & 0444) >> 2;
        entry->stat.st_size = 0;
    } else {
        entry->asset = qfs_asset_ref(asset);
        entry->member = member;
        entry->error = kind == QFS_ENTRY_ERROR ? g_strconcat(asset->problem, "\n", NULL) : NULL;
    }
    qfs_entry_seal(entry, &tree->secret);
    return entry;
}
