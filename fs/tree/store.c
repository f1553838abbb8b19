#include "fs/tree/store.h"

#include "codec/base/scope.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static struct qfs_suffixes suffixes_of(enum qfs_output float_type)
{
    const char *type = qfs_output_name(float_type);
    struct qfs_suffixes suffixes;

    g_snprintf(suffixes.folder, sizeof suffixes.folder, "-%s", type);
    g_snprintf(suffixes.view, sizeof suffixes.view, "-%s.safetensors", type);
    g_snprintf(suffixes.error, sizeof suffixes.error, "-%s.error", type);
    return suffixes;
}

static bool confine(struct qfs_store *store, GError **error)
{
    store->root.link_roots = g_ptr_array_new_with_free_func(g_free);
    for (char **named = store->options.link_roots; named && *named; named++) {
        char *path = realpath(*named, NULL);

        if (!path)
            return qfs_fail_errno(error, "--link-root %s", *named);
        g_ptr_array_add(store->root.link_roots, path);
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
    store->root.path = realpath(path, NULL);
    /* The folders above the working directory may be closed to this user. */
    if (!store->root.path)
        store->root.path = g_canonicalize_filename(path, NULL);
    return !options.shared || confine(store, error) ? g_steal_pointer(&store) : NULL;
}

bool qfs_store_follow(struct qfs_store *store, const char *name, GError **error)
{
    struct qfs_root *root = &store->root;
    struct qfs_follower_origin origin = {name, root->path, root->fd, root->own_mount,
                                         root->link_roots};

    root->follower = qfs_follower_new(&origin, error);
    if (!root->follower)
        return false;
    if (!qfs_follower_is_covered(root->follower))
        qfs_fd_clear(&root->fd);
    store->health = qfs_health_new(root->follower, name);
    return true;
}

char *qfs_store_name(const char *path)
{
    g_autofree char *working = g_get_current_dir();
    g_autofree char *start = g_path_is_absolute(path) ? g_strdup("/") : realpath(working, NULL);
    g_autofree char *whole = g_build_filename(start ? start : working, path, "/", NULL);
    const char *up = g_strrstr(whole, "/../");

    /* A folder that the path only passes out of may go, and /proc answers each process its own. */
    if (g_str_has_prefix(whole, "/proc/") || g_str_has_prefix(whole, "/dev/fd/"))
        return realpath(path, NULL);
    if (access(path, F_OK) != 0)
        return NULL;
    if (!up)
        return g_canonicalize_filename(whole, NULL);

    const char *rest = up + strlen("/../");
    g_autofree char *head = g_strndup(whole, (size_t)(rest - whole));
    g_autofree char *real = realpath(head, NULL);

    return real ? g_canonicalize_filename(rest, real) : NULL;
}

void qfs_store_free(struct qfs_store *store)
{
    qfs_catalog_free(store->catalog);
    /* A probe that still waits for the store will come back to the follower and its origin. */
    if (!store->health || qfs_health_try_free(store->health)) {
        g_clear_pointer(&store->root.follower, qfs_follower_free);
        qfs_fd_clear(&store->root.fd);
        g_clear_pointer(&store->root.link_roots, g_ptr_array_unref);
        g_free(store->root.path);
    }
    g_free(store);
}
