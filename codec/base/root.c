#include "codec/base/root.h"

#include "codec/base/follower.h"
#include "codec/base/renumber.h"
#include "codec/base/scope.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

/* The files of a snapshot in the Hugging Face cache are links into its repository's blobs. */
static bool is_blob_of(const char *path, const char *store)
{
    g_autofree char *folder = g_strconcat(store, "/", NULL);
    const char *snapshots = g_strrstr(folder, "/snapshots/");
    g_autofree char *blobs =
        snapshots ? g_strdup_printf("%.*s/blobs", (int)(snapshots - folder), folder) : NULL;

    return blobs && qfs_path_is_within(path, blobs);
}

/* Whether a walk went down through this folder under another name, as a bind mount gives it. */
static bool went_through(const struct qfs_walk *walk, const char *folder)
{
    g_auto(qfs_walk) named = {walk->own_mount, walk->renumbers};

    if (!qfs_walk_run(&named, AT_FDCWD, "/", folder) || named.links > 0)
        return false;

    const struct stat *wanted = &qfs_waypoint_last(named.places)->stat;

    for (guint i = 0; i < walk->places->len; i++) {
        const struct stat *passed = &qfs_waypoint_at(walk->places, i)->stat;

        if (passed->st_dev == wanted->st_dev && passed->st_ino == wanted->st_ino)
            return true;
    }
    return false;
}

/* Paths decide, since they outlast a remount, and inode numbers may pass to other folders. */
static bool ends_where_allowed(const struct qfs_root *root, const char *store,
                               const struct qfs_walk *walk)
{
    const char *end = qfs_waypoint_last(walk->places)->path;

    if (!root->link_roots || qfs_path_is_within(end, store) || is_blob_of(end, store) ||
        qfs_path_is_within_any(end, root->link_roots) || went_through(walk, store))
        return true;
    for (guint i = 0; i < root->link_roots->len; i++) {
        if (went_through(walk, root->link_roots->pdata[i]))
            return true;
    }
    errno = EXDEV;
    return false;
}

/* One call does for a path with no link, "..", or mount on the way. Otherwise errno is EXDEV. */
static int find_directly(const struct qfs_waypoint *store, const char *path, struct stat *stat)
{
    struct open_how how = {O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    qfs_autoclose int fd = (int)syscall(SYS_openat2, store->fd, path, &how, sizeof how);

    if (fd < 0 ? errno == ENOENT : fstat(fd, stat) != 0)
        return -1;
    if (fd >= 0 && !(S_ISDIR(stat->st_mode) && qfs_walk_may_be_automount(fd)))
        return g_steal_fd(&fd);
    errno = EXDEV;
    return -1;
}

static int find_below(const struct qfs_root *root, const struct qfs_waypoint *store,
                      const char *path, struct stat *stat, const struct qfs_walk_visitor *visitor)
{
    g_auto(qfs_walk) walk = {root->own_mount, root->follower != NULL, visitor};

    if (!visitor) {
        int fd = find_directly(store, path, stat);

        if (fd >= 0 && walk.renumbers)
            qfs_renumber(fd, stat, store->path, path);
        if (fd >= 0 || errno != EXDEV)
            return fd;
    }
    if (!qfs_walk_run(&walk, store->fd, store->path, path) ||
        !ends_where_allowed(root, store->path, &walk))
        return -1;
    *stat = qfs_waypoint_last(walk.places)->stat;
    return g_steal_fd(&qfs_waypoint_last(walk.places)->fd);
}

int qfs_root_find(const struct qfs_root *root, const char *path, struct stat *stat,
                  const struct qfs_walk_visitor *visitor)
{
    if (!root) {
        qfs_autoclose int fd = open(path, O_PATH | O_CLOEXEC);

        return fd >= 0 && fstat(fd, stat) == 0 ? g_steal_fd(&fd) : -1;
    }
    if (!root->follower)
        return find_below(root, &(struct qfs_waypoint){root->fd, .path = root->path}, path, stat,
                          visitor);

    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_top) top = qfs_follower_top(root->follower, &error);

    /* That the store is away must not be taken for the absence of a file. */
    if (!top) {
        errno = qfs_error_is_transient(error->code) ? error->code : EIO;
        return -1;
    }
    for (guint i = 0; visitor && i + 1 < top->way->len; i++)
        visitor->visit(visitor->context, qfs_waypoint_at(top->way, i)->fd,
                       &qfs_waypoint_at(top->way, i)->stat);
    return find_below(root, qfs_waypoint_last(top->way), path, stat, visitor);
}

bool qfs_root_stat(const struct qfs_root *root, const char *path, struct stat *stat)
{
    qfs_autoclose int fd = qfs_root_find(root, path, stat, NULL);

    return fd >= 0;
}

char *qfs_root_handle(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

int qfs_root_reopen(int found)
{
    g_autofree char *handle = qfs_root_handle(found);

    /* Or someone who holds a lease on the file could keep this waiting. */
    return open(handle, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}
