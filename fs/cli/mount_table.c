#include "fs/cli/mount_table.h"

#include "codec/base/scope.h"
#include "fs/fuse/status.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

enum {
    TURN_TRIES = 2000,
    TURN_PAUSE_US = 5 * 1000,
};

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

/* Unlike statfs() or stat(), an open always reaches the daemon, and does not wait for its store. */
bool qfs_mount_point_is_dead(const char *resolved)
{
    qfs_autoclose int fd = open(resolved, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

bool qfs_mount_point_clear(const char *path, const char *resolved, bool lazy, GError **error)
{
    const char *words[] = {"fusermount3", lazy ? "-uz" : "-u", "--", resolved, NULL};
    g_autofree char *complaint = NULL;
    int status;

    if (!g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &complaint,
                      &status, error))
        return qfs_fail_in(error, "unmounting needs the fuse3 package: ");
    if (status != 0 && strstr(complaint, g_strerror(EBUSY)))
        return qfs_fail_as(error, EBUSY,
                           "%s: it is busy; stop the programs that use it, or add --lazy", path);
    return status == 0 || qfs_fail(error, "%s", complaint);
}

/* Anyone who may read the folder can hold its lock, so the wait has an end. */
int qfs_mount_point_take_turn(const char *resolved)
{
    g_autofree char *folder = g_path_get_dirname(resolved);
    int turn = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (int tries = 0;
         tries < TURN_TRIES && flock(turn, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++)
        g_usleep(TURN_PAUSE_US);
    return turn;
}

/* Closing is not enough, as the command that started a daemon has the descriptor too. */
void qfs_mount_point_end_turn(int *turn)
{
    flock(*turn, LOCK_UN);
    qfs_fd_clear(turn);
}
