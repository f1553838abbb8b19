#include "fs/cli/command.h"
#include "fs/cli/mount_table.h"

enum {
    BUSY_TRIES = 5,
    BUSY_PAUSE_US = 50 * 1000,
};

static gboolean lazy;

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    const char *path = arguments->operands[0];
    g_autofree char *mount_point = qfs_mount_point_find(path, error);

    if (!mount_point)
        return false;

    /* Files left open on a dead mount will never work again, so they should not hold it. */
    bool detach = lazy || qfs_mount_point_is_dead(mount_point);

    /*
     * For a moment after the last reader has left, the daemon's own run-ahead may hold the mount.
     */
    for (int tries = 1; !qfs_mount_point_clear(path, mount_point, detach, error); tries++) {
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
