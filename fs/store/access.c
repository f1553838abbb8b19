#include "fs/store/access.h"

#include "codec/base/scope.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

/* Whether the mode is the whole story: no link leads past other folders, and no ACL refines it. */
static bool mode_is_enough(int root, const char *path, const struct stat *actual)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    qfs_autoclose int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    g_autofree char *handle = g_strdup_printf("/proc/self/fd/%d", fd);
    struct stat found;

    if (fd < 0 || fstat(fd, &found) != 0 || found.st_dev != actual->st_dev ||
        found.st_ino != actual->st_ino)
        return false;
    return getxattr(handle, "system.posix_acl_access", NULL, 0) < 0 &&
           (errno == ENODATA || errno == EOPNOTSUPP);
}

static bool is_public(const struct stat *stat)
{
    return (stat->st_mode & 0444) == 0444;
}

void qfs_access_narrow(struct stat *shown, int root, const char *path, const struct stat *actual)
{
    if (mode_is_enough(root, path, actual)) {
        if (shown->st_uid == actual->st_uid && shown->st_gid == actual->st_gid) {
            shown->st_mode &= actual->st_mode | S_IFMT;
            return;
        }
        if (is_public(actual))
            return;
        if (is_public(shown)) {
            shown->st_uid = actual->st_uid;
            shown->st_gid = actual->st_gid;
            shown->st_mode &= actual->st_mode | S_IFMT;
            return;
        }
    }
    shown->st_uid = getuid();
    shown->st_gid = getgid();
    shown->st_mode &= S_IFMT | S_IRUSR | S_IXUSR;
}
