#include "fs/tree/store.h"

#include "codec/base/scope.h"

#include <fcntl.h>
#include <stdlib.h>

static struct qfs_suffixes suffixes_of(enum qfs_output float_type)
{
    const char *type = qfs_output_name(float_type);
    struct qfs_suffixes suffixes;

    g_snprintf(suffixes.folder, sizeof suffixes.folder, "-%s", type);
    g_snprintf(suffixes.view, sizeof suffixes.view, "-%s.safetensors", type);
    g_snprintf(suffixes.error, sizeof suffixes.error, "-%s.error", type);
    return suffixes;
}

/* The files of a snapshot in the Hugging Face cache are links into its repository's blobs. */
static void allow_blobs(GArray *link_roots, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *folder = g_strconcat(real ? real : "", "/", NULL);
    const char *snapshots = g_strrstr(folder, "/snapshots/");
    g_autofree char *blobs =
        snapshots ? g_strdup_printf("%.*s/blobs", (int)(snapshots - folder), folder) : NULL;
    struct stat stat;

    if (blobs && lstat(blobs, &stat) == 0 && S_ISDIR(stat.st_mode))
        g_array_append_val(link_roots, stat);
}

static bool confine(struct qfs_store *store, const char *path, GError **error)
{
    GArray *roots = store->root.link_roots = g_array_new(FALSE, FALSE, sizeof(struct stat));
    struct stat found;

    if (fstat(store->root.fd, &found) == 0)
        g_array_append_val(roots, found);
    allow_blobs(roots, path);
    for (char **named = store->options.link_roots; named && *named; named++) {
        if (stat(*named, &found) != 0)
            return qfs_fail_errno(error, "--link-root %s", *named);
        g_array_append_val(roots, found);
    }
    return true;
}

struct qfs_store *qfs_store_open(const char *path, struct qfs_store_options options, GError **error)
{
    int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (root < 0 && errno == ENOTDIR)
        return qfs_null(qfs_fail_as(
            error, ENOTDIR,
            "%s: the store is not a directory; give the folder that holds the model", path));
    if (root < 0)
        return qfs_null(qfs_fail_errno(error, "%s: cannot open the store", path));

    g_autoptr(qfs_store) store = g_new(struct qfs_store, 1);

    *store = (struct qfs_store){
        .root = {root}, .options = options, .suffixes = suffixes_of(options.model.float_type)};
    store->catalog = qfs_catalog_new(&store->root, options.model, options.log_problems);
    qfs_secret_init(&store->secret);
    return !options.shared || confine(store, path, error) ? g_steal_pointer(&store) : NULL;
}

void qfs_store_free(struct qfs_store *store)
{
    qfs_catalog_free(store->catalog);
    qfs_fd_clear(&store->root.fd);
    g_clear_pointer(&store->root.link_roots, g_array_unref);
    g_free(store);
}
