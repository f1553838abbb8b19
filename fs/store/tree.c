#include "fs/store/tree.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "fs/store/access.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* The way from `outer` to `inner`, or NULL if `inner` does not lie below it. */
static char *path_below(const char *outer, const char *inner)
{
    g_autofree char *real_outer = realpath(outer, NULL);
    g_autofree char *real_inner = realpath(inner, NULL);
    g_autofree char *prefix = real_outer ? g_build_filename(real_outer, "/", NULL) : NULL;

    return prefix && real_inner && g_str_has_prefix(real_inner, prefix)
               ? g_strdup(real_inner + strlen(prefix))
               : NULL;
}

struct qfs_tree *qfs_tree_open(const char *store, const char *mount_point, bool shared,
                               GError **error)
{
    int root = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (root < 0 && errno == ENOTDIR)
        return qfs_null(qfs_fail_as(
            error, ENOTDIR,
            "%s: the store is not a directory; give the folder that holds the model", store));
    if (root < 0)
        return qfs_null(qfs_fail_errno(error, "%s: cannot open the store", store));

    struct qfs_tree *tree = g_new(struct qfs_tree, 1);

    *tree = (struct qfs_tree){
        .root = root,
        .shared = shared,
        .hidden = mount_point ? path_below(store, mount_point) : NULL,
        .catalog = qfs_catalog_new(root, mount_point != NULL),
    };
    qfs_secret_init(&tree->secret);
    return tree;
}

void qfs_tree_free(struct qfs_tree *tree)
{
    qfs_catalog_free(tree->catalog);
    qfs_fd_clear(&tree->root);
    g_free(tree->hidden);
    g_free(tree);
}

static struct qfs_entry *finish(const struct qfs_tree *tree, struct qfs_entry *entry)
{
    struct stat actual = entry->stat;

    if (tree->shared && !entry->asset)
        qfs_access_narrow(&entry->stat, tree->root, entry->path, &actual);
    for (guint i = 0; tree->shared && entry->asset && i < entry->asset->sources->files->len; i++) {
        const struct qfs_source *source = entry->asset->sources->files->pdata[i];

        if (source->stat.st_mode)
            qfs_access_narrow(&entry->stat, tree->root, source->path, &source->stat);
    }
    qfs_entry_seal(entry, &tree->secret);
    return entry;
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

/* Links show as what they lead to. Loops, dangling links, FIFOs and devices do not show at all. */
static struct qfs_entry *stored_entry(struct qfs_tree *tree, const char *folder, const char *name,
                                      GError **error)
{
    g_autofree char *path = qfs_path_join(folder, name);
    struct stat stat = {0};

    if (g_strcmp0(path, tree->hidden) != 0 && fstatat(tree->root, path, &stat, 0) != 0)
        return qfs_null(qfs_fail_errno(error, "%s", path));
    if (S_ISREG(stat.st_mode)) {
        struct qfs_entry *entry = qfs_entry_new(QFS_ENTRY_FILE, folder, name, &stat);

        entry->asset = qfs_asset_new_file(tree->root, folder, name, &stat);
        return finish(tree, entry);
    }
    if (S_ISDIR(stat.st_mode) && (strcmp(name, ".") == 0 || !is_ancestor(tree, folder, &stat)))
        return finish(tree, qfs_entry_new(QFS_ENTRY_DIRECTORY, folder, name, &stat));
    return qfs_null(qfs_fail_as(error, ENOENT, "%s: it is not shown", path));
}

char *qfs_tree_item_name(const struct qfs_item *item)
{
    return g_strconcat(item->label, item->asset->problem ? QFS_ERROR_SUFFIX : QFS_VIEW_SUFFIX,
                       NULL);
}

bool qfs_tree_names_view(const char *path)
{
    return g_str_has_suffix(path, QFS_VIEW_SUFFIX);
}

bool qfs_tree_is_taken(const struct qfs_tree *tree, const char *folder, const char *name)
{
    g_autofree char *path = qfs_path_join(folder, name);
    struct stat stat;

    return fstatat(tree->root, path, &stat, AT_SYMLINK_NOFOLLOW) == 0;
}

static struct qfs_entry *item_entry(struct qfs_tree *tree, const char *folder, const char *name,
                                    struct qfs_asset *asset)
{
    const struct stat *like = &qfs_sources_first_present(asset->sources)->stat;
    struct qfs_entry *entry =
        qfs_entry_new(asset->problem ? QFS_ENTRY_TEXT : QFS_ENTRY_VIEW, folder, name, like);

    entry->asset = qfs_asset_ref(asset);
    if (asset->problem)
        entry->text =
            g_bytes_new_take(g_strconcat(asset->problem, "\n", NULL), strlen(asset->problem) + 1);
    return finish(tree, entry);
}

/* Adds the entries beside each of a folder's models, or beside the one with a given label. */
static void add_item_entries(struct qfs_tree *tree, const char *folder,
                             const struct qfs_listing *listing, const char *label,
                             GPtrArray *entries)
{
    g_autoptr(GArray) items = qfs_catalog_items(tree->catalog, folder, listing, label);

    for (guint i = 0; i < items->len; i++) {
        const struct qfs_item *item = &g_array_index(items, struct qfs_item, i);
        g_autofree char *name = qfs_tree_item_name(item);

        if (!qfs_tree_is_taken(tree, folder, name))
            g_ptr_array_add(entries, item_entry(tree, folder, name, item->asset));
    }
}

struct qfs_entry *qfs_tree_root(struct qfs_tree *tree, GError **error)
{
    return stored_entry(tree, ".", ".", error);
}

struct qfs_entry *qfs_tree_refresh(struct qfs_tree *tree, const struct qfs_entry *directory,
                                   GError **error)
{
    g_autofree char *parent = g_path_get_dirname(directory->path);
    g_autoptr(qfs_entry) now = stored_entry(tree, parent, directory->name, NULL);

    if (!now || now->stat.st_ino != directory->stat.st_ino)
        return qfs_null(qfs_fail_as(error, ESTALE, "%s: it was moved", directory->path));
    return g_steal_pointer(&now);
}

static GPtrArray *entries_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)qfs_entry_unref);
}

static struct qfs_entry *added_entry(struct qfs_tree *tree, const char *folder, const char *name,
                                     const char *label, GError **error)
{
    g_autoptr(qfs_listing) listing = qfs_catalog_listing(tree->catalog, folder, error);
    g_autoptr(GPtrArray) entries = entries_new();

    if (!listing)
        return NULL;
    add_item_entries(tree, folder, listing, label, entries);
    for (guint i = 0; i < entries->len; i++) {
        if (strcmp(((struct qfs_entry *)entries->pdata[i])->name, name) == 0)
            return qfs_entry_ref(entries->pdata[i]);
    }
    return qfs_null(qfs_fail_as(error, ENOENT, "%s: there is no such model", name));
}

struct qfs_entry *qfs_tree_lookup(struct qfs_tree *tree, const struct qfs_entry *directory,
                                  const char *name, GError **error)
{
    static const char *const suffixes[] = {QFS_VIEW_SUFFIX, QFS_ERROR_SUFFIX, NULL};
    g_autofree char *label = qfs_text_strip_suffix(name, suffixes);

    if (label && !qfs_tree_is_taken(tree, directory->path, name))
        return added_entry(tree, directory->path, name, label, error);
    return stored_entry(tree, directory->path, name, error);
}

GPtrArray *qfs_tree_list(struct qfs_tree *tree, const struct qfs_entry *directory, GError **error)
{
    g_autoptr(qfs_listing) listing = qfs_catalog_listing(tree->catalog, directory->path, error);

    if (!listing)
        return NULL;

    GPtrArray *entries = entries_new();

    for (guint i = 0; i < listing->names->len; i++) {
        struct qfs_entry *entry =
            stored_entry(tree, directory->path, listing->names->pdata[i], NULL);

        if (entry)
            g_ptr_array_add(entries, entry);
    }
    add_item_entries(tree, directory->path, listing, NULL, entries);
    return entries;
}
