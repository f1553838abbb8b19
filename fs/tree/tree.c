#include "fs/tree/tree.h"

#include "fs/tree/folder/model_folder.h"
#include "fs/tree/folder/ollama_folder.h"
#include "fs/tree/folder/ollama_store.h"
#include "fs/tree/folder/store_folder.h"
#include "fs/tree/folder/twin_folder.h"

enum {
    LOOKUP_TRIES = 32,
    /* Among many names one may always be changing, and a listing grants access to none of them. */
    LISTING_TRIES = 3,
};

static bool gather_once(struct qfs_entry_list *list, GError **error)
{
    if (list->directory->kind == QFS_ENTRY_FOLDER)
        return qfs_model_folder_gather(list, error);
    if (list->directory->kind == QFS_ENTRY_NAME)
        return qfs_ollama_store_gather(list, error);
    if (list->directory->kind == QFS_ENTRY_TAG)
        return qfs_ollama_folder_gather(list, error);
    if (list->directory->kind == QFS_ENTRY_TWIN || list->store->options.replaces)
        return qfs_twin_folder_gather(list, error);
    return qfs_store_folder_gather(list, error);
}

/* The entries of a directory, or `only` the one of that name. */
static GPtrArray *gather(struct qfs_store *store, struct qfs_entry *directory, const char *only,
                         const struct qfs_tree_judge *judge, GError **error)
{
    for (unsigned tries_left = only ? LOOKUP_TRIES : LISTING_TRIES;;) {
        g_auto(qfs_entry_list) list = qfs_entry_list_make(store, directory, only);
        g_autoptr(GError) failure = NULL;
        bool is_last = --tries_left == 0;
        bool ok = gather_once(&list, &failure) && qfs_ollama_store_add(&list, &failure);

        if (!is_last && (ok ? list.is_outdated : failure->code == ESTALE))
            continue;
        if (!ok) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        if (!judge || list.entries->len == 0 ||
            judge->accepts(judge->context, list.entries->pdata[0], is_last))
            return g_steal_pointer(&list.entries);
    }
}

struct qfs_entry *qfs_tree_lookup(struct qfs_store *store, struct qfs_entry *directory,
                                  const char *name, const struct qfs_tree_judge *judge,
                                  GError **error)
{
    g_autoptr(GPtrArray) found = gather(store, directory, name, judge, error);

    if (found && found->len > 0)
        return qfs_entry_ref(found->pdata[0]);
    return qfs_null(found && qfs_fail_as(error, ENOENT, "%s: there is no such file", name));
}

GPtrArray *qfs_tree_list(struct qfs_store *store, struct qfs_entry *directory, GError **error)
{
    return gather(store, directory, NULL, NULL, error);
}

/* Takes over `found`, and `failure` if that is NULL. */
static struct qfs_entry *expect(struct qfs_entry *found, GError *failure, const char *path,
                                uint64_t inode, GError **error)
{
    g_autoptr(qfs_entry) entry = found;

    if (entry && entry->stat.st_ino == inode)
        return g_steal_pointer(&entry);
    if (failure && qfs_error_is_transient(failure->code)) {
        g_propagate_error(error, failure);
        return NULL;
    }
    g_clear_error(&failure);
    return qfs_null(qfs_fail_as(error, ESTALE, "%s: it has gone", path));
}

struct qfs_entry *qfs_tree_refresh(struct qfs_store *store, const struct qfs_entry *directory,
                                   GError **error)
{
    GError *failure = NULL;
    struct qfs_entry *now = directory->parent ? qfs_tree_lookup(store, directory->parent,
                                                                directory->name, NULL, &failure)
                                              : qfs_entry_of_root(store, &failure);

    return expect(now, failure, directory->path, directory->stat.st_ino, error);
}

struct qfs_entry *qfs_tree_find(struct qfs_store *store, const char *path, uint64_t inode,
                                GError **error)
{
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    GError *failure = NULL;
    struct qfs_entry *entry = qfs_entry_of_root(store, &failure);

    for (char **name = names; entry && *name; name++) {
        g_autoptr(qfs_entry) parent = entry;

        entry = S_ISDIR(parent->stat.st_mode)
                    ? qfs_tree_lookup(store, parent, *name, NULL, &failure)
                    : NULL;
    }
    return expect(entry, failure, path, inode, error);
}
