#include "fs/cli/command.h"
#include "fs/cli/mount_table.h"

#include <string.h>
#include <sys/statvfs.h>

enum {
    BUSY_TRIES = 5,
    BUSY_PAUSE_US = 50 * 1000,
};

static gboolean lazy;

static bool is_dead(const char *mount_point)
{
    struct statvfs totals;

    return statvfs(mount_point, &totals) != 0 && errno == ENOTCONN;
}

static bool unmount(const char *path, char *mount_point, GError **error)
{
    g_autofree char *complaint = NULL;
    int status;
    /* Files left open on a dead mount will never work again, so they should not hold it. */
    char *words[] = {"fusermount3", lazy || is_dead(mount_point) ? "-uz" : "-u", "--", mount_point,
                     NULL};

    if (!g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &complaint, &status,
                      error))
        return qfs_fail_in(error, "unmounting needs the fuse3 package: ");
    if (status != 0 && strstr(complaint, g_strerror(EBUSY)))
        return qfs_fail_as(error, EBUSY,
                           "%s: it is busy; stop the programs that use it, or add --lazy", path);
    return status == 0 || qfs_fail(error, "%s", complaint);
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    const char *path = arguments->operands[0];
    g_autofree char *mount_point = qfs_mount_point_find(path, error);

    if (!mount_point)
        return false;
    /* For a moment after the last reader has left, the daemon's own run-ahead may hold the mount.
     */
    for (int tries = 1; !unmount(path, mount_point, error); tries++) {
        if ((*error)->code != EBUSY || tries == BUSY_TRIES)
            return false;
        g_clear_error(error);
        g_usleep(BUSY_PAUSE_US);
    }
    return true;
}

static const GOptionEntry options[] = {
    {"lazy", 'z', 0, G_OPTION_ARG_NONE, &lazy,
     "Detach now, and go on serving the files that are open"},
    {0},
};

const struct qfs_command qfs_command_unmount = {
    .name = "unmount",
    .operands = "MOUNTPOINT",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "End a mount, or clear one whose daemon has died",
    .details = "`fusermount3 -u` and `umount` work too.",
    .options = options,
    .run = run,
};
