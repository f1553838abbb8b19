#include "codec/base/walk.h"

#include "codec/base/renumber.h"
#include "codec/base/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

enum {
    LINKS_MAX = 40,
};

static void place_clear(void *pointer)
{
    struct qfs_waypoint *place = pointer;

    qfs_fd_clear(&place->fd);
    g_free(place->path);
}

static struct qfs_waypoint *here(const struct qfs_walk *walk)
{
    return qfs_waypoint_last(walk->places);
}

static bool refuse(int code)
{
    errno = code;
    return false;
}

/* What the kernel knows without asking the filesystem. */
static bool recall(int fd, struct statx *known)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BTIME, known) == 0;
}

/* autofs does not set the attribute, but its folders have no size. */
static bool may_be_automount(const struct statx *known)
{
    return S_ISDIR(known->stx_mode) && (known->stx_attributes & STATX_ATTR_AUTOMOUNT ||
                                        (known->stx_dev_major == 0 && known->stx_size == 0));
}

bool qfs_walk_may_be_automount(int fd)
{
    struct statx known;

    return recall(fd, &known) && may_be_automount(&known);
}

/* O_PATH alone stops short of an automount. O_DIRECTORY does not, but fails on a file or a link. */
static int open_name(int folder, const char *name, struct statx *known)
{
    const int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
    qfs_autoclose int fd = openat(folder, name, flags);

    if (fd < 0 || !recall(fd, known))
        return -1;
    if (may_be_automount(known)) {
        qfs_fd_clear(&fd);
        fd = openat(folder, name, flags | O_DIRECTORY);
        if (fd < 0 || !recall(fd, known))
            return -1;
    }
    return g_steal_fd(&fd);
}

/* Takes over `fd`, which may be -1 after a failure. Unless it is `below`, the way starts anew. */
static bool enter(struct qfs_walk *walk, int fd, const struct statx *known, const char *path,
                  bool below)
{
    qfs_autoclose int held = fd;
    struct qfs_waypoint place = {0};

    if (held < 0)
        return false;
    if (makedev(known->stx_dev_major, known->stx_dev_minor) == walk->own_mount) {
        walk->barred = g_build_filename(path, walk->rest->str, NULL);
        return refuse(ENOENT);
    }
    if (fstat(held, &place.stat) != 0)
        return false;
    if (walk->renumbers)
        qfs_renumber(held, &place.stat, path, ".");
    place.is_mount_root = known->stx_attributes_mask & STATX_ATTR_MOUNT_ROOT
                              ? (known->stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0
                              : below && here(walk)->stat.st_dev != place.stat.st_dev;
    if (known->stx_mask & STATX_BTIME)
        place.birth_ns = (uint64_t)known->stx_btime.tv_sec * 1000000000 + known->stx_btime.tv_nsec;
    place.fd = g_steal_fd(&held);
    place.path = g_strdup(path);
    if (!below)
        g_array_set_size(walk->places, 0);
    g_array_append_val(walk->places, place);
    return true;
}

static bool start(struct qfs_walk *walk, int folder, const char *path)
{
    struct statx known;
    qfs_autoclose int fd =
        folder == AT_FDCWD ? open("/", O_PATH | O_CLOEXEC) : fcntl(folder, F_DUPFD_CLOEXEC, 0);

    return fd >= 0 && recall(fd, &known) && enter(walk, g_steal_fd(&fd), &known, path, false);
}

static bool go_back(struct qfs_walk *walk)
{
    g_array_set_size(walk->places, walk->places->len - 1);
    return true;
}

static bool follow_link(struct qfs_walk *walk)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(here(walk)->fd, "", target, sizeof target);

    if (length <= 0 || ++walk->links > LINKS_MAX)
        return length >= 0 && refuse(ELOOP);
    walk->met_foreign_link |= qfs_user_is_foreign(here(walk)->stat.st_uid);
    g_string_prepend_len(g_string_prepend_c(walk->rest, '/'), target, length);
    return *target == '/' ? start(walk, AT_FDCWD, "/") : go_back(walk);
}

static bool step(struct qfs_walk *walk, const char *name)
{
    const struct qfs_waypoint *from = here(walk);
    bool is_up = strcmp(name, "..") == 0;
    struct statx known;

    if (!S_ISDIR(from->stat.st_mode))
        return refuse(ENOTDIR);
    if (walk->visitor)
        walk->visitor->visit(walk->visitor->context, from->fd, &from->stat);
    if (is_up && walk->places->len > 1)
        return go_back(walk);

    g_autofree char *path = is_up ? g_path_get_dirname(from->path)
                                  : g_strconcat(from->path, from->path[1] ? "/" : "", name, NULL);

    return enter(walk, open_name(from->fd, name, &known), &known, path, !is_up) &&
           (!S_ISLNK(here(walk)->stat.st_mode) || follow_link(walk));
}

bool qfs_walk_run(struct qfs_walk *walk, int folder, const char *folder_path, const char *path)
{
    walk->places = g_array_new(FALSE, FALSE, sizeof(struct qfs_waypoint));
    walk->rest = g_string_new(path);
    g_array_set_clear_func(walk->places, place_clear);
    if (walk->rest->len >= PATH_MAX)
        return refuse(ENAMETOOLONG);
    if (!start(walk, folder, folder_path))
        return false;
    while (walk->rest->len > 0) {
        size_t length = strcspn(walk->rest->str, "/");
        g_autofree char *name = g_strndup(walk->rest->str, length);

        g_string_erase(walk->rest, 0, (gssize)MIN(length + 1, walk->rest->len));
        if (length > 0 && strcmp(name, ".") != 0 && !step(walk, name))
            return false;
    }
    return true;
}

void qfs_walk_clear(struct qfs_walk *walk)
{
    g_clear_pointer(&walk->places, g_array_unref);
    g_clear_pointer(&walk->barred, g_free);
    if (walk->rest)
        g_string_free(g_steal_pointer(&walk->rest), TRUE);
}

bool qfs_user_is_foreign(uid_t user)
{
    return user != 0 && user != getuid();
}

bool qfs_path_is_within(const char *path, const char *folder)
{
    size_t length = folder[1] ? strlen(folder) : 0;

    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

bool qfs_path_is_within_any(const char *path, const GPtrArray *folders)
{
    for (guint i = 0; i < folders->len; i++) {
        if (qfs_path_is_within(path, folders->pdata[i]))
            return true;
    }
    return false;
}
