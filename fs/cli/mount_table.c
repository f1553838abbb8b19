#include "fs/cli/mount_table.h"

#include "fs/fuse/status.h"

#include <mntent.h>
#include <stdlib.h>
#include <string.h>

char *qfs_mount_point_resolve(const char *path, GError **error)
{
    /* With a final slash, realpath() would ask the mount whether it is a directory. */
    g_autofree char *bare = g_strdup(path);

    for (size_t end = strlen(bare); end > 1 && bare[end - 1] == '/'; end--)
        bare[end - 1] = '\0';

    char *resolved = realpath(bare, NULL);

    return resolved ? resolved
                    : qfs_null(qfs_fail_errno(error, "%s: cannot use it as a mount point", path));
}

bool qfs_mount_point_is_qfs(const char *resolved)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    char line[4 * PATH_MAX];
    struct mntent mount;
    bool is_qfs = false;

    if (!table)
        return false;
    while (getmntent_r(table, &mount, line, sizeof line)) {
        if (strcmp(mount.mnt_dir, resolved) == 0)
            is_qfs = strcmp(mount.mnt_type, QFS_MOUNT_TYPE) == 0;
    }
    endmntent(table);
    return is_qfs;
}

char *qfs_mount_point_find(const char *path, GError **error)
{
    g_autofree char *resolved = qfs_mount_point_resolve(path, error);

    if (resolved && !qfs_mount_point_is_qfs(resolved))
        return qfs_null(qfs_fail_as(error, EINVAL, "%s: it is not a qfs mount point", path));
    return g_steal_pointer(&resolved);
}
