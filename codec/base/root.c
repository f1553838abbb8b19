#include "codec/base/root.h"

#include "codec/base/scope.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum {
    LINKS_MAX = 40,
};

struct place {
    int fd;
    struct stat stat;
    bool is_allowed; /* it is a link root, or was reached by going down from one */
};

struct walk {
    const struct qfs_root *root;
    GArray *places; /* the way down to where it stands; ".." goes back along it */
    GString *rest;
    unsigned links;
};

static void place_clear(void *pointer)
{
    qfs_fd_clear(&((struct place *)pointer)->fd);
}

static struct place *here(const struct walk *walk)
{
    return &g_array_index(walk->places, struct place, walk->places->len - 1);
}

static bool refuse(int code)
{
    errno = code;
    return false;
}

static bool is_link_root(const struct qfs_root *root, const struct stat *stat)
{
    for (guint i = 0; root->link_roots && i < root->link_roots->len; i++) {
        const struct stat *named = &g_array_index(root->link_roots, struct stat, i);

        if (named->st_dev == stat->st_dev && named->st_ino == stat->st_ino)
            return true;
    }
    return !root->link_roots;
}

/* Takes over `fd`, which may be -1 after a failure. Unless it is `below`, the way starts anew. */
static bool enter(struct walk *walk, int fd, bool below)
{
    qfs_autoclose int held = fd;
    struct place place = {.is_allowed = below && here(walk)->is_allowed};
    struct statx known;

    if (held < 0 || statx(held, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &known) != 0)
        return false;
    if (makedev(known.stx_dev_major, known.stx_dev_minor) == walk->root->own_mount)
        return refuse(ENOENT);
    if (fstat(held, &place.stat) != 0)
        return false;
    place.fd = g_steal_fd(&held);
    place.is_allowed |= is_link_root(walk->root, &place.stat);
    if (!below)
        g_array_set_size(walk->places, 0);
    g_array_append_val(walk->places, place);
    return true;
}

static bool go_back(struct walk *walk)
{
    g_array_set_size(walk->places, walk->places->len - 1);
    return true;
}

static bool follow_link(struct walk *walk)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(here(walk)->fd, "", target, sizeof target);

    if (length <= 0 || ++walk->links > LINKS_MAX)
        return length >= 0 && refuse(ELOOP);
    g_string_prepend_len(g_string_prepend_c(walk->rest, '/'), target, length);
    return *target == '/' ? enter(walk, open("/", O_PATH | O_CLOEXEC), false) : go_back(walk);
}

static bool step(struct walk *walk, const char *name, const struct qfs_root_visitor *visitor)
{
    const struct place *from = here(walk);
    bool is_up = strcmp(name, "..") == 0;

    if (!S_ISDIR(from->stat.st_mode))
        return refuse(ENOTDIR);
    if (visitor)
        visitor->visit(visitor->context, from->fd, &from->stat);
    if (is_up && walk->places->len > 1)
        return go_back(walk);
    return enter(walk, openat(from->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), !is_up) &&
           (!S_ISLNK(here(walk)->stat.st_mode) || follow_link(walk));
}

static bool walk_on(struct walk *walk, const struct qfs_root_visitor *visitor)
{
    while (walk->rest->len > 0) {
        size_t length = strcspn(walk->rest->str, "/");
        g_autofree char *name = g_strndup(walk->rest->str, length);

        g_string_erase(walk->rest, 0, (gssize)MIN(length + 1, walk->rest->len));
        if (length > 0 && strcmp(name, ".") != 0 && !step(walk, name, visitor))
            return false;
    }
    return here(walk)->is_allowed || refuse(EXDEV);
}

/* One call does for a path with no link, "..", or mount on the way. Otherwise errno is EXDEV. */
static int find_directly(const struct qfs_root *root, const char *path)
{
    struct open_how how = {O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    int fd = (int)syscall(SYS_openat2, root->fd, path, &how, sizeof how);

    if (fd < 0 && errno != ENOENT)
        errno = EXDEV;
    return fd;
}

int qfs_root_find(const struct qfs_root *root, const char *path, struct stat *stat,
                  const struct qfs_root_visitor *visitor)
{
    if (!root || !visitor) {
        qfs_autoclose int fd = root ? find_directly(root, path) : open(path, O_PATH | O_CLOEXEC);

        if (!root || fd >= 0 || errno != EXDEV)
            return fd >= 0 && fstat(fd, stat) == 0 ? g_steal_fd(&fd) : -1;
    }

    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct place));
    g_autoptr(GString) rest = g_string_new(path);
    struct walk walk = {root, places, rest};

    g_array_set_clear_func(places, place_clear);
    if ((rest->len >= PATH_MAX && !refuse(ENAMETOOLONG)) ||
        !enter(&walk, fcntl(root->fd, F_DUPFD_CLOEXEC, 0), false) || !walk_on(&walk, visitor))
        return -1;
    *stat = here(&walk)->stat;
    return g_steal_fd(&here(&walk)->fd);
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
