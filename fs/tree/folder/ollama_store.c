#include "fs/tree/folder/ollama_store.h"

#include "codec/base/text.h"
#include "codec/model/ollama/manifest.h"
#include "fs/catalog/ollama_names.h"
#include "fs/tree/access.h"
#include "fs/tree/folder/model_files.h"
#include "fs/tree/folder/ollama_folder.h"

/* A directory that a list is gathered for. */
struct level {
    struct qfs_entry_list *list;
    const char *top;   /* in the store */
    const char *shown; /* its path from there in the mount, or "." */
    GHashTable *tags;  /* those that an earlier place has */
};

static struct qfs_sources *find_places(const struct level *level, const char *shown, GError **error)
{
    struct qfs_store *store = level->list->store;

    return qfs_ollama_places(store->catalog, &store->root, level->top, shown, error);
}

static bool add_directory(const struct level *level, const char *name, GError **error)
{
    if (!qfs_entry_list_wants(level->list, name) || !qfs_ollama_may_be_name(name))
        return true;

    g_autofree char *shown = qfs_path_join(level->shown, name);
    g_autoptr(qfs_sources) places = find_places(level, shown, error);

    if (places && places->files->len > 0)
        qfs_entry_list_add(level->list, qfs_entry_of_ollama(level->list, name, QFS_ENTRY_NAME,
                                                            places, NULL, shown));
    return places != NULL;
}

static bool add_tag(const struct level *level, const struct qfs_source *place, const char *tag,
                    GError **error)
{
    g_autofree char *path = qfs_path_join(place->name, tag);
    g_autoptr(qfs_sources) files = qfs_sources_new(&level->list->store->root, level->top);

    if (!qfs_ollama_may_be_name(tag) || g_hash_table_contains(level->tags, tag))
        return true;
    if (qfs_sources_find(files, path))
        g_hash_table_add(level->tags, g_strdup(tag));
    return qfs_ollama_folder_add(level->list, level->top, path, error);
}

/* The top's own mode guards its listing, so that must not tell what a more private place holds. */
static bool may_list(const struct level *level, const struct qfs_source *place)
{
    const struct qfs_store *store = level->list->store;
    const struct stat *own = &level->list->directory->stat;
    struct qfs_attributes both = {*own};

    if (!store->options.shared || !g_str_equal(level->shown, "."))
        return true;
    qfs_access_narrow(&both, &store->root, &place, 1, QFS_WITNESS_NONE);
    return !both.is_outdated && qfs_access_same(&both.stat, own);
}

/* A name's mode guards its listing, so the places must be as open as those that gave that mode. */
static bool may_list_name(const struct level *level, const struct qfs_sources *places,
                          GError **error)
{
    const struct qfs_entry_list *list = level->list;

    if (list->only || list->directory->kind != QFS_ENTRY_NAME || places->files->len == 0)
        return true;

    g_autoptr(qfs_entry) now = qfs_entry_of_ollama(list, ".", QFS_ENTRY_NAME, places, NULL, NULL);

    return qfs_entry_list_may_tell(list, &now->stat, error);
}

static bool list_place(const struct level *level, const struct qfs_source *place, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_snapshot) snapshot =
        qfs_catalog_snapshot(level->list->store->catalog, place->path, &failure);

    if (!snapshot)
        return !qfs_error_is_surely_transient(failure->code) ||
               qfs_fail_as(error, failure->code, "%s", failure->message);
    if (level->list->store->options.shared &&
        !qfs_access_same_folder(&snapshot->stat, &place->stat))
        return qfs_fail_as(error, ESTALE, "%s: it has been replaced", place->path);
    for (guint i = 0; i < snapshot->names->len; i++) {
        const char *name = snapshot->names->pdata[i];

        if (qfs_ollama_place_lists(place, level->shown, name) &&
            !(qfs_ollama_place_has_tags(place) ? add_tag(level, place, name, error)
                                               : add_directory(level, name, error)))
            return false;
    }
    return true;
}

static bool add_place(const struct level *level, const struct qfs_source *place, GError **error)
{
    const char *only = level->list->only;

    if (!only)
        return !may_list(level, place) || list_place(level, place, error);
    if (!qfs_ollama_place_has_tags(place))
        return add_directory(level, only, error);

    g_autofree char *tag = qfs_model_files_label(level->list->store, only);

    return !tag || add_tag(level, place, tag, error);
}

static bool gather(struct qfs_entry_list *list, const char *top, const char *shown, GError **error)
{
    g_autoptr(GHashTable) tags = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    const struct level level = {list, top, shown, tags};
    g_autoptr(qfs_sources) places = find_places(&level, shown, error);

    if (!places || !may_list_name(&level, places, error))
        return false;
    for (guint i = 0; i < places->files->len; i++) {
        if (!add_place(&level, places->files->pdata[i], error))
            return false;
    }
    return true;
}

bool qfs_ollama_store_add(struct qfs_entry_list *list, GError **error)
{
    bool may_add = list->only ? list->entries->len == 0
                              : g_hash_table_contains(list->names, QFS_OLLAMA_MANIFESTS);

    return !may_add || list->directory->kind != QFS_ENTRY_DIRECTORY ||
           gather(list, list->directory->path, ".", error);
}

bool qfs_ollama_store_gather(struct qfs_entry_list *list, GError **error)
{
    return gather(list, list->directory->model_folder, list->directory->inner, error);
}
