#include "fs/store/entries.h"

#include "fs/log.h"
#include "fs/store/access.h"

#include <stdatomic.h>
#include <string.h>

GPtrArray *qfs_entries_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)qfs_entry_unref);
}

/* Returns false if one of them is no longer there. */
static bool narrow_to_sources(const struct qfs_tree *tree, struct stat *shown,
                              const struct qfs_sources *sources, bool are_open)
{
    bool found = true;

    for (guint i = 0; tree->options.shared && i < sources->files->len; i++) {
        const struct qfs_source *source = sources->files->pdata[i];

        if (source->stat.st_mode)
            found &= qfs_access_narrow(shown, &tree->root, source->path, &source->stat,
                                       are_open ? source->fd : -1);
    }
    return found;
}

bool qfs_entries_access_holds(const struct qfs_tree *tree, const struct qfs_entry *file)
{
    if (!tree->options.shared || !file->asset)
        return true;

    const struct qfs_sources *sources = file->asset->sources;
    struct stat now = qfs_entry_attributes(file->kind, &qfs_sources_first_present(sources)->stat);

    narrow_to_sources(tree, &now, sources, !file->error);
    return now.st_mode == file->stat.st_mode && now.st_uid == file->stat.st_uid &&
           now.st_gid == file->stat.st_gid;
}

static bool stat_stored(struct qfs_tree *tree, const char *path, struct stat *stat, GError **error)
{
    if (qfs_root_stat(&tree->root, path, stat))
        return true;
    /* A link that loops is as absent as one that dangles. */
    if (errno == ELOOP || errno == ENOTDIR)
        errno = ENOENT;
    if (errno != EXDEV)
        return qfs_fail_errno(error, "%s", path);
    if (!atomic_exchange(&tree->link_refused, true))
        qfs_log("%s: a shared mount does not show links like this one, which leads out of the "
                "store; allow its target with --link-root",
                path);
    return qfs_fail_as(error, ENOENT, "%s: it is not shown", path);
}

/* Whether a directory is `folder` or one above it, as one behind a link may be. */
static bool is_ancestor(const struct qfs_tree *tree, const char *folder,
                        const struct stat *directory)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    struct stat above;

    if (qfs_root_stat(&tree->root, folder, &above) && above.st_dev == directory->st_dev &&
        above.st_ino == directory->st_ino)
        return true;
    return strcmp(folder, ".") != 0 && is_ancestor(tree, parent, directory);
}

struct qfs_entry *qfs_entries_stored(struct qfs_tree *tree, const char *folder, const char *name,
                                     GError **error)
{
    g_autofree char *path = qfs_path_join(folder, name);
    struct stat stat = {0};

    if (!stat_stored(tree, path, &stat, error))
        return NULL;

    bool is_file = S_ISREG(stat.st_mode);

    if (!is_file &&
        (!S_ISDIR(stat.st_mode) || (strcmp(name, ".") != 0 && is_ancestor(tree, folder, &stat))))
        return qfs_null(qfs_fail_as(error, ENOENT, "%s: it is not shown", path));

    struct qfs_entry *entry =
        qfs_entry_new(is_file ? QFS_ENTRY_FILE : QFS_ENTRY_DIRECTORY, folder, name, &stat);

    if (is_file)
        entry->asset = qfs_asset_new_file(&tree->root, folder, name, &stat);
    if (tree->options.shared)
        entry->is_outdated = !qfs_access_narrow(&entry->stat, &tree->root, path, &stat, -1);
    qfs_entry_seal(entry, &tree->secret);
    return entry;
}

bool qfs_entries_list_stored(struct qfs_tree *tree, const char *folder, const char *name,
                             struct qfs_entry **entry, GError **error)
{
    g_autoptr(GError) failure = NULL;

    *entry = qfs_entries_stored(tree, folder, name, &failure);
    /* A lasting fault of one name must not cost the whole listing. */
    return !failure || !qfs_error_will_pass(failure->code) ||
           qfs_fail_as(error, failure->code, "%s", failure->message);
}

struct qfs_entry *qfs_entries_made(struct qfs_tree *tree, enum qfs_entry_kind kind,
                                   const char *folder, const char *name, struct qfs_asset *asset,
                                   unsigned member)
{
    struct qfs_entry *entry =
        qfs_entry_new(kind, folder, name, &qfs_sources_first_present(asset->sources)->stat);

    entry->is_outdated = !narrow_to_sources(tree, &entry->stat, asset->sources, false);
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
