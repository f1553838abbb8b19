#include "fs/store/tree.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "fs/store/entries.h"
#include "fs/store/folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOOKS_MAX = 8,
};

/* The files of a snapshot in the Hugging Face cache are links into its repository's blobs. */
static void allow_blobs(GArray *link_roots, const char *store)
{
    g_autofree char *real = realpath(store, NULL);
    g_autofree char *folder = g_strconcat(real ? real : "", "/", NULL);
    const char *snapshots = g_strrstr(folder, "/snapshots/");
    g_autofree char *blobs =
        snapshots ? g_strdup_printf("%.*s/blobs", (int)(snapshots - folder), folder) : NULL;
    struct stat stat;

    if (blobs && lstat(blobs, &stat) == 0 && S_ISDIR(stat.st_mode))
        g_array_append_val(link_roots, stat);
}

static bool confine(struct qfs_tree *tree, const char *store, GError **error)
{
    GArray *roots = tree->root.link_roots = g_array_new(FALSE, FALSE, sizeof(struct stat));
    struct stat found;

    if (fstat(tree->root.fd, &found) == 0)
        g_array_append_val(roots, found);
    allow_blobs(roots, store);
    for (char **path = tree->options.link_roots; path && *path; path++) {
        if (stat(*path, &found) != 0)
            return qfs_fail_errno(error, "--link-root %s", *path);
        g_array_append_val(roots, found);
    }
    return true;
}

struct qfs_tree *qfs_tree_open(const char *store, struct qfs_tree_options options, GError **error)
{
    int root = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (root < 0 && errno == ENOTDIR)
        return qfs_null(qfs_fail_as(
            error, ENOTDIR,
            "%s: the store is not a directory; give the folder that holds the model", store));
    if (root < 0)
        return qfs_null(qfs_fail_errno(error, "%s: cannot open the store", store));

    g_autoptr(qfs_tree) tree = g_new(struct qfs_tree, 1);

    *tree = (struct qfs_tree){.root = {root}, .options = options};
    tree->catalog = qfs_catalog_new(&tree->root, options.model, options.log_problems);
    qfs_secret_init(&tree->secret);
    return !options.shared || confine(tree, store, error) ? g_steal_pointer(&tree) : NULL;
}

void qfs_tree_free(struct qfs_tree *tree)
{
    qfs_catalog_free(tree->catalog);
    qfs_fd_clear(&tree->root.fd);
    g_clear_pointer(&tree->root.link_roots, g_array_unref);
    g_free(tree);
}

char *qfs_tree_item_name(const struct qfs_item *item)
{
    return g_strconcat(item->label, item->asset->problem ? QFS_ERROR_SUFFIX : QFS_VIEW_SUFFIX,
                       NULL);
}

bool qfs_tree_names_view(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);

    return g_str_has_suffix(path, QFS_VIEW_SUFFIX) ||
           (g_str_has_suffix(folder, QFS_FOLDER_SUFFIX) && g_str_has_suffix(path, ".safetensors"));
}

bool qfs_tree_check_name(const struct qfs_tree *tree, const char *folder, const char *name,
                         bool *is_taken, GError **error)
{
    struct stat stat;
    qfs_autoclose int found = qfs_root_find(&tree->root, folder, &stat, NULL);
    qfs_autoclose int named =
        found >= 0 ? openat(found, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;

    *is_taken = named >= 0;
    return *is_taken || !qfs_error_may_pass(errno) ||
           qfs_fail_errno(error, "%s: cannot look for %s", folder, name);
}

static bool add_unless_taken(GPtrArray *entries, struct qfs_tree *tree, enum qfs_entry_kind kind,
                             const char *folder, const char *name, struct qfs_asset *asset,
                             GError **error)
{
    bool is_taken;

    if (!qfs_tree_check_name(tree, folder, name, &is_taken, error))
        return false;
    if (!is_taken)
        g_ptr_array_add(entries, qfs_entries_made(tree, kind, folder, name, asset, 0));
    return true;
}

/* The entries beside each of a folder's models, or beside the one with a given label. */
static GPtrArray *item_entries(struct qfs_tree *tree, const char *folder,
                               const struct qfs_listing *listing, const char *label, GError **error)
{
    g_autoptr(GArray) items = qfs_items_find(tree->catalog, folder, listing, label, error);
    g_autoptr(GPtrArray) entries = items ? qfs_entries_new() : NULL;

    for (guint i = 0; items && i < items->len; i++) {
        const struct qfs_item *item = &g_array_index(items, struct qfs_item, i);
        g_autofree char *name = qfs_tree_item_name(item);
        g_autofree char *folder_name = g_strconcat(item->label, QFS_FOLDER_SUFFIX, NULL);
        bool is_sound = !item->asset->problem;

        if (!add_unless_taken(entries, tree, is_sound ? QFS_ENTRY_VIEW : QFS_ENTRY_ERROR, folder,
                              name, item->asset, error) ||
            (is_sound && !add_unless_taken(entries, tree, QFS_ENTRY_FOLDER, folder, folder_name,
                                           item->asset, error)))
            return NULL;
    }
    return g_steal_pointer(&entries);
}

struct qfs_entry *qfs_tree_root(struct qfs_tree *tree, GError **error)
{
    return qfs_entries_stored(tree, ".", ".", error);
}

/* Consumes `entries`, which may be NULL after an error. */
static struct qfs_entry *pick(GPtrArray *entries, const char *name, GError **error)
{
    g_autoptr(GPtrArray) all = entries;

    for (guint i = 0; all && i < all->len; i++) {
        if (strcmp(((struct qfs_entry *)all->pdata[i])->name, name) == 0)
            return qfs_entry_ref(all->pdata[i]);
    }
    return qfs_null(all && qfs_fail_as(error, ENOENT, "%s: there is no such file", name));
}

static struct qfs_entry *look_in_store(struct qfs_tree *tree, const char *folder, const char *name,
                                       GError **error)
{
    static const char *const suffixes[] = {QFS_VIEW_SUFFIX, QFS_ERROR_SUFFIX, QFS_FOLDER_SUFFIX,
                                           NULL};
    g_autofree char *label = qfs_text_strip_suffix(name, suffixes);
    bool is_stored = true;

    if (label && !qfs_tree_check_name(tree, folder, name, &is_stored, error))
        return NULL;
    if (is_stored)
        return qfs_entries_stored(tree, folder, name, error);

    g_autoptr(qfs_listing) listing = qfs_catalog_listing(tree->catalog, folder, error);

    return listing ? pick(item_entries(tree, folder, listing, label, error), name, error) : NULL;
}

/* `path` is that of a folder at this `depth` below an X-bf16/. See qfs_folder_entries() for `only`.
 */
static GPtrArray *list_model_folder(struct qfs_tree *tree, const char *path, unsigned depth,
                                    const char *only, GError **error)
{
    g_autofree char *top = g_strdup(path);

    for (unsigned i = 0; i < depth; i++)
        *strrchr(top, '/') = '\0';

    g_autofree char *folder = g_path_get_dirname(top);
    g_autofree char *label = g_path_get_basename(top);

    label[strlen(label) - strlen(QFS_FOLDER_SUFFIX)] = '\0';

    g_autoptr(qfs_listing) listing = qfs_catalog_listing(tree->catalog, folder, error);
    g_autoptr(GArray) items =
        listing ? qfs_items_find(tree->catalog, folder, listing, label, error) : NULL;

    if (!items)
        return NULL;

    const struct qfs_item *item = (const void *)items->data;

    if (items->len == 0 || item->asset->problem)
        return qfs_null(qfs_fail_as(error, ESTALE, "%s: its model has gone", path));
    return qfs_folder_entries(tree, folder, item, depth ? path + strlen(top) + 1 : ".", only,
                              error);
}

/* Looks again if the store changes meanwhile. `depth` is 0 in the store, 1 in an X-bf16/, and so
 * on. */
static struct qfs_entry *look(struct qfs_tree *tree, const char *folder, unsigned depth,
                              const char *name, GError **error)
{
    for (unsigned looks = 1;; looks++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(qfs_entry) entry =
            depth ? pick(list_model_folder(tree, folder, depth - 1, name, &failure), name, &failure)
                  : look_in_store(tree, folder, name, &failure);

        if (looks < LOOKS_MAX && (entry ? entry->is_outdated : failure->code == ESTALE))
            continue;
        if (!entry)
            g_propagate_error(error, g_steal_pointer(&failure));
        return g_steal_pointer(&entry);
    }
}

struct qfs_entry *qfs_tree_lookup(struct qfs_tree *tree, const struct qfs_entry *directory,
                                  const char *name, GError **error)
{
    return look(tree, directory->path,
                directory->kind == QFS_ENTRY_FOLDER ? directory->member + 1 : 0, name, error);
}

struct qfs_entry *qfs_tree_refresh(struct qfs_tree *tree, const struct qfs_entry *directory,
                                   GError **error)
{
    g_autofree char *parent = g_path_get_dirname(directory->path);
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_entry) now = look(tree, parent, directory->member, directory->name, &failure);

    if (failure && qfs_error_will_pass(failure->code))
        return qfs_null(qfs_fail_as(error, failure->code, "%s", failure->message));
    if (!now || now->stat.st_ino != directory->stat.st_ino)
        return qfs_null(qfs_fail_as(error, ESTALE, "%s: it was moved", directory->path));
    return g_steal_pointer(&now);
}

GPtrArray *qfs_tree_list(struct qfs_tree *tree, const struct qfs_entry *directory, GError **error)
{
    if (directory->kind == QFS_ENTRY_FOLDER)
        return list_model_folder(tree, directory->path, directory->member, NULL, error);

    g_autoptr(qfs_listing) listing = qfs_catalog_listing(tree->catalog, directory->path, error);

    if (!listing)
        return NULL;

    g_autoptr(GPtrArray) entries = qfs_entries_new();

    for (guint i = 0; i < listing->names->len; i++) {
        struct qfs_entry *entry;

        if (!qfs_entries_list_stored(tree, directory->path, listing->names->pdata[i], &entry,
                                     error))
            return NULL;
        if (entry)
            g_ptr_array_add(entries, entry);
    }

    GPtrArray *added = item_entries(tree, directory->path, listing, NULL, error);

    if (!added)
        return NULL;
    g_ptr_array_extend_and_steal(entries, added);
    return g_steal_pointer(&entries);
}
