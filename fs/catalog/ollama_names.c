#include "fs/catalog/ollama_names.h"

#include "codec/model/ollama/manifest.h"

#include <string.h>

#define REGISTRY_NAME "registry.ollama.ai"
#define LIBRARY_NAME "library"
#define REGISTRY QFS_OLLAMA_MANIFESTS "/" REGISTRY_NAME
#define LIBRARY REGISTRY "/" LIBRARY_NAME

static unsigned count_slashes(const char *path)
{
    unsigned count = 0;

    while (*path)
        count += *path++ == '/';
    return count;
}

/* Sets `stat` to zeros if it is no directory. Fails if that cannot be told just now. */
static bool stat_directory(const struct qfs_sources *places, const char *name, struct stat *stat,
                           GError **error)
{
    g_autofree char *path = qfs_path_join(places->folder, name);
    bool is_found = qfs_root_stat(places->root, path, stat);

    if (!is_found || !S_ISDIR(stat->st_mode))
        *stat = (struct stat){0};
    return is_found || !qfs_error_is_surely_transient(errno) || qfs_fail_errno(error, "%s", path);
}

static bool add_place(struct qfs_sources *places, const char *base, const char *shown,
                      GError **error)
{
    g_autofree char *name = g_str_equal(shown, ".") ? g_strdup(base) : qfs_path_join(base, shown);
    struct stat stat;

    if (count_slashes(name) > QFS_OLLAMA_DEPTH || qfs_sources_has(places, name))
        return true;
    if (!stat_directory(places, name, &stat, error))
        return false;
    if (stat.st_mode)
        qfs_sources_add(places, name, &stat, -1);
    return true;
}

static bool add_hosts(struct qfs_sources *places, struct qfs_catalog *catalog, const char *shown,
                      GError **error)
{
    g_autofree char *folder = qfs_path_join(places->folder, QFS_OLLAMA_MANIFESTS);
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_snapshot) hosts = qfs_catalog_snapshot(catalog, folder, &failure);

    for (guint i = 0; hosts && i < hosts->names->len; i++) {
        g_autofree char *host = qfs_path_join(QFS_OLLAMA_MANIFESTS, hosts->names->pdata[i]);

        if (qfs_ollama_may_be_name(hosts->names->pdata[i]) &&
            !add_place(places, host, shown, error))
            return false;
    }
    return hosts || !qfs_error_is_surely_transient(failure->code) ||
           qfs_fail_as(error, failure->code, "%s", failure->message);
}

struct qfs_sources *qfs_ollama_places(struct qfs_catalog *catalog, const struct qfs_root *root,
                                      const char *top, const char *shown, GError **error)
{
    g_autoptr(qfs_sources) places = qfs_sources_new(root, top);
    struct stat stat;

    if (!stat_directory(places, QFS_OLLAMA_MANIFESTS, &stat, error) ||
        (stat.st_mode && !stat_directory(places, QFS_OLLAMA_BLOBS, &stat, error)))
        return NULL;

    bool ok = !stat.st_mode || (add_place(places, LIBRARY, shown, error) &&
                                add_place(places, REGISTRY, shown, error) &&
                                add_hosts(places, catalog, shown, error) &&
                                add_place(places, QFS_OLLAMA_MANIFESTS, shown, error));

    return ok ? g_steal_pointer(&places) : NULL;
}

bool qfs_ollama_place_has_tags(const struct qfs_source *place)
{
    return count_slashes(place->name) == QFS_OLLAMA_DEPTH;
}

bool qfs_ollama_place_lists(const struct qfs_source *place, const char *shown, const char *name)
{
    bool is_longer_form = g_str_equal(place->name, QFS_OLLAMA_MANIFESTS) ||
                          (g_str_equal(place->name, REGISTRY) && g_str_equal(name, LIBRARY_NAME));

    return qfs_ollama_may_be_name(name) && !(is_longer_form && g_str_equal(shown, "."));
}

struct walk {
    struct qfs_catalog *catalog;
    const struct qfs_root *root;
    const struct qfs_snapshot *top;
    GArray *names;
};

/* Whether `shown` leads to this manifest, and not to a real name or to another host's. */
static bool leads_to(const struct walk *walk, const char *shown, const char *manifest)
{
    g_autofree char *first = g_strndup(shown, strcspn(shown, "/"));
    g_autofree char *folder = g_path_get_dirname(shown);
    g_autoptr(qfs_sources) places =
        qfs_ollama_places(walk->catalog, walk->root, walk->top->folder, folder, NULL);
    g_autoptr(qfs_sources) tags = qfs_sources_new(walk->root, walk->top->folder);

    for (guint i = 0; places && !qfs_snapshot_has(walk->top, first) && i < places->files->len;
         i++) {
        const struct qfs_source *place = places->files->pdata[i];
        g_autofree char *path = g_strconcat(place->name, strrchr(shown, '/'), NULL);

        if (qfs_ollama_place_has_tags(place) && qfs_sources_find(tags, path))
            return g_str_equal(path, manifest);
    }
    return false;
}

static void add_name(const struct walk *walk, const char *manifest)
{
    const char *full = manifest + sizeof QFS_OLLAMA_MANIFESTS;
    const char *shown =
        g_str_has_prefix(manifest, LIBRARY "/") ? manifest + sizeof LIBRARY : strchr(full, '/') + 1;
    struct qfs_ollama_name name = {g_strdup(manifest),
                                   g_strdup(leads_to(walk, shown, manifest) ? shown : full)};

    g_array_append_val(walk->names, name);
}

static void add_names(const struct walk *walk, const char *place)
{
    g_autofree char *folder = qfs_path_join(walk->top->folder, place);
    g_autoptr(qfs_snapshot) snapshot = qfs_catalog_snapshot(walk->catalog, folder, NULL);

    for (guint i = 0; snapshot && i < snapshot->names->len; i++) {
        g_autofree char *path = qfs_path_join(place, snapshot->names->pdata[i]);

        if (qfs_ollama_may_be_name(snapshot->names->pdata[i]))
            (count_slashes(place) < QFS_OLLAMA_DEPTH ? add_names : add_name)(walk, path);
    }
}

static void name_clear(void *pointer)
{
    struct qfs_ollama_name *name = pointer;

    g_free(name->manifest);
    g_free(name->shown);
}

GArray *qfs_ollama_names(struct qfs_catalog *catalog, const struct qfs_root *root,
                         const struct qfs_snapshot *top)
{
    struct walk walk = {catalog, root, top,
                        g_array_new(FALSE, FALSE, sizeof(struct qfs_ollama_name))};

    g_array_set_clear_func(walk.names, name_clear);
    if (qfs_snapshot_has(top, QFS_OLLAMA_BLOBS))
        add_names(&walk, QFS_OLLAMA_MANIFESTS);
    return walk.names;
}
