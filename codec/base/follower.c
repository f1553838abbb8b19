#include "codec/base/follower.h"

#include "codec/base/renumber.h"
#include "codec/base/scope.h"

#include <dirent.h>
#include <fcntl.h>
#include <xxhash.h>

enum {
    TOP_LIFE_US = G_USEC_PER_SEC / 10,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

struct qfs_follower {
    struct qfs_follower_origin origin;
    char *covered; /* unless NULL: the path in the mount under which the store lies */
    struct qfs_anchor anchor;

    pthread_mutex_t lock; /* of `top`, and of the anchor's mount point */
    struct qfs_top *top;  /* may be NULL */
};

void qfs_top_unref(struct qfs_top *top)
{
    if (--top->references > 0)
        return;
    g_array_unref(top->way);
    g_free(top);
}

static struct qfs_above above_of(const GArray *way)
{
    struct qfs_above above = {0};

    for (guint i = 0; i + 1 < way->len; i++) {
        const struct stat *stat = &qfs_waypoint_at(way, i)->stat;
        /* A number can pass from a deleted folder to a new one, but not with its time of birth. */
        const uint64_t inode[] = {stat->st_dev, stat->st_ino, stat->st_uid,
                                  qfs_waypoint_at(way, i)->birth_ns};
        const uint64_t access[] = {stat->st_uid, stat->st_gid, stat->st_mode};

        above.inodes = XXH3_64bits_withSeed(inode, sizeof inode, above.inodes);
        above.access = XXH3_64bits_withSeed(access, sizeof access, above.access);
    }
    return above;
}

static const char *mount_point_of(const GArray *way)
{
    for (guint i = way->len; i-- > 0;) {
        if (qfs_waypoint_at(way, i)->is_mount_root)
            return qfs_waypoint_at(way, i)->path;
    }
    return "/";
}

static struct qfs_walk walk_of(const struct qfs_follower *follower)
{
    return (struct qfs_walk){follower->origin.own_mount};
}

static bool fail_to_reach(const struct qfs_follower *follower, GError **error)
{
    return qfs_fail_errno(error, "%s: cannot reach the store", follower->origin.name);
}

static bool walk_to_store(const struct qfs_follower *follower, struct qfs_walk *walk,
                          GError **error)
{
    const struct qfs_follower_origin *origin = &follower->origin;

    if (qfs_walk_run(walk, AT_FDCWD, "/", origin->name))
        return true;
    if (!walk->barred)
        return fail_to_reach(follower, error);
    if (g_strcmp0(walk->barred, follower->covered) != 0)
        return qfs_fail_as(error, ELOOP, "%s: the store's name leads into the mount itself",
                           origin->name);
    qfs_walk_clear(walk);
    *walk = walk_of(follower);
    if (!qfs_walk_run(walk, origin->fd, origin->path, "."))
        return walk->barred
                   ? qfs_fail_as(error, ELOOP, "%s: the mount hides its own store", origin->name)
                   : fail_to_reach(follower, error);
    return qfs_waypoint_last(walk->places)->stat.st_nlink > 0 ||
           qfs_fail_as(error, ENOENT,
                       "%s: the store was deleted beneath the mount that covers it; mount again",
                       origin->name);
}

static char *where_barred(const struct qfs_follower *follower)
{
    g_auto(qfs_walk) walk = walk_of(follower);

    qfs_walk_run(&walk, AT_FDCWD, "/", follower->origin.name);
    return g_steal_pointer(&walk.barred);
}

struct qfs_follower *qfs_follower_new(const struct qfs_follower_origin *origin, GError **error)
{
    struct qfs_follower follower = {*origin, .lock = PTHREAD_MUTEX_INITIALIZER};
    g_auto(qfs_walk) walk = walk_of(&follower);
    g_autofree char *covered = follower.covered = where_barred(&follower);
    struct qfs_anchor *anchor = &follower.anchor;

    if (!walk_to_store(&follower, &walk, error))
        return NULL;
    g_strlcpy(anchor->path, origin->path, sizeof anchor->path);
    g_strlcpy(anchor->mount_point, mount_point_of(walk.places), sizeof anchor->mount_point);
    anchor->above = above_of(walk.places);
    follower.covered = g_steal_pointer(&covered);
    return g_memdup2(&follower, sizeof follower);
}

void qfs_follower_get_anchor(struct qfs_follower *follower, struct qfs_anchor *anchor)
{
    QFS_LOCK_SCOPE(&follower->lock);

    *anchor = follower->anchor;
}

void qfs_follower_set_anchor(struct qfs_follower *follower, const struct qfs_anchor *anchor)
{
    follower->anchor = *anchor;
    qfs_follower_let_go(follower);
}

void qfs_follower_free(struct qfs_follower *follower)
{
    qfs_follower_let_go(follower);
    g_free(follower->covered);
    g_free(follower);
}

bool qfs_follower_is_covered(const struct qfs_follower *follower)
{
    return follower->covered != NULL;
}

/* Reads a folder as far as its first name that is not hidden. */
static bool look_into(const struct qfs_follower *follower, int folder, bool *is_empty,
                      GError **error)
{
    qfs_autoclose int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(DIR) directory = fd >= 0 ? fdopendir(fd) : NULL;
    const struct dirent *item = NULL;

    if (directory) {
        fd = -1;
        do
            errno = 0;
        while ((item = readdir(directory)) && item->d_name[0] == '.');
    }
    *is_empty = !item;
    return item || (directory && !errno) ||
           qfs_fail_errno(error, "%s: cannot list the store", follower->origin.name);
}

/* The mount point on the store's way that has been left bare, or NULL. */
static char *lost_mount_point(struct qfs_follower *follower, const GArray *way)
{
    QFS_LOCK_SCOPE(&follower->lock);
    const char *last = follower->anchor.mount_point;

    return qfs_path_is_within(qfs_waypoint_last(way)->path, last) &&
                   !qfs_path_is_within(mount_point_of(way), last)
               ? g_strdup(last)
               : NULL;
}

static bool check_mounted(struct qfs_follower *follower, const GArray *way, GError **error)
{
    g_autofree char *lost = way->len > 1 ? lost_mount_point(follower, way) : NULL;
    bool is_empty = false;

    if (lost && !look_into(follower, qfs_waypoint_last(way)->fd, &is_empty, error))
        return false;
    return !is_empty || qfs_fail_as(error, ENODEV,
                                    "%s: the store is empty, as nothing is mounted on %s any more",
                                    follower->origin.name, lost);
}

/* Whether somebody other than root and this user could have given `child` its name. */
static bool others_could_place(const struct stat *parent, const struct stat *child)
{
    bool is_open = parent->st_mode & (S_IWGRP | S_IWOTH);

    return qfs_user_is_foreign(parent->st_uid) ||
           (is_open && (!(parent->st_mode & S_ISVTX) || qfs_user_is_foreign(child->st_uid)));
}

/* Where numbers pass, a folder that takes another's name may well get its number too. */
static bool numbers_last_above(const GArray *way)
{
    for (guint i = 0; i + 1 < way->len; i++) {
        if (qfs_has_passing_number(qfs_waypoint_at(way, i)->fd, &qfs_waypoint_at(way, i)->stat))
            return false;
    }
    return true;
}

/*
 * How many folders from "/" down do not count for access. Whoever shared the mount vouched for
 * those that were above the store then, but anybody who may rename there can have brought in others
 * since.
 */
static guint count_vouched(const struct qfs_follower *follower, const GArray *way)
{
    const struct qfs_anchor *anchor = &follower->anchor;
    struct qfs_above now = above_of(way);
    guint above = way->len - 1;
    guint count = 1;

    if (!follower->origin.link_roots)
        return above;
    if (above == 0 || !g_str_equal(qfs_waypoint_last(way)->path, anchor->path))
        return 0;
    if (now.inodes == anchor->above.inodes && numbers_last_above(way))
        return above;
    if (now.access != anchor->above.access)
        return 0;
    while (count < above && !others_could_place(&qfs_waypoint_at(way, count - 1)->stat,
                                                &qfs_waypoint_at(way, count)->stat))
        count++;
    return count;
}

static bool check_links(const struct qfs_follower *follower, const struct qfs_walk *walk,
                        GError **error)
{
    const struct qfs_follower_origin *origin = &follower->origin;
    const char *path = qfs_waypoint_last(walk->places)->path;

    return !origin->link_roots || !walk->met_foreign_link ||
           g_str_equal(path, follower->anchor.path) ||
           qfs_path_is_within_any(path, origin->link_roots) ||
           qfs_fail_as(error, EPERM,
                       "%s: another user's link now leads the store's name elsewhere; a shared "
                       "mount follows that only into a --link-root",
                       origin->name);
}

static struct qfs_top *find_top(struct qfs_follower *follower, GError **error)
{
    gint64 began = g_get_monotonic_time();
    g_auto(qfs_walk) walk = walk_of(follower);

    if (!walk_to_store(follower, &walk, error) || !check_links(follower, &walk, error))
        return NULL;
    if (!S_ISDIR(qfs_waypoint_last(walk.places)->stat.st_mode))
        return qfs_null(qfs_fail_as(error, ENOTDIR, "%s: the store is no longer a directory",
                                    follower->origin.name));
    if (!check_mounted(follower, walk.places, error))
        return NULL;

    g_autofree char *mount_point = g_strdup(mount_point_of(walk.places));
    g_autoptr(qfs_top) displaced = NULL;
    struct qfs_top *top = g_new(struct qfs_top, 1);

    *top = (struct qfs_top){1, g_steal_pointer(&walk.places), g_get_monotonic_time()};
    g_array_remove_range(top->way, 0, count_vouched(follower, top->way));

    QFS_LOCK_SCOPE(&follower->lock);

    /* A walk that was held up may end at a store that has been replaced since. */
    if (follower->top && follower->top->found_at > began)
        return top;
    displaced = follower->top;
    follower->top = top;
    top->references++;
    g_strlcpy(follower->anchor.mount_point, mount_point, sizeof follower->anchor.mount_point);
    return top;
}

static struct qfs_top *recall_top(struct qfs_follower *follower)
{
    QFS_LOCK_SCOPE(&follower->lock);
    struct qfs_top *top = follower->top;

    if (!top || g_get_monotonic_time() - top->found_at > TOP_LIFE_US)
        return NULL;
    top->references++;
    return top;
}

struct qfs_top *qfs_follower_top(struct qfs_follower *follower, GError **error)
{
    struct qfs_top *top = recall_top(follower);

    return top ? top : find_top(follower, error);
}

bool qfs_follower_probe(struct qfs_follower *follower, GError **error)
{
    g_autoptr(qfs_top) top = find_top(follower, error);
    int fd = top ? qfs_waypoint_last(top->way)->fd : -1;
    struct statx unused;

    /* A listing may come from the kernel's cache, and attributes from a daemon's own memory. */
    if (top && statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME, &unused) != 0)
        return fail_to_reach(follower, error);
    return top && look_into(follower, fd, &(bool){false}, error);
}

void qfs_follower_let_go(struct qfs_follower *follower)
{
    g_autoptr(qfs_top) top = NULL;
    QFS_LOCK_SCOPE(&follower->lock);

    top = g_steal_pointer(&follower->top);
}
