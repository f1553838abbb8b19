#include "fs/pin/space.h"

#include "codec/base/scope.h"
#include "fs/pin/passthrough.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>

static int open_tmpfs(GError **error)
{
    qfs_autoclose int context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
    int tmpfs = -1;

    /* A size of 0 lifts tmpfs's limit of half the memory: the table of pins has its own. */
    if (context >= 0 &&
        syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "huge", "within_size", 0) == 0 &&
        syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "size", "0", 0) == 0 &&
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        tmpfs = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    if (tmpfs < 0 && errno == EPERM)
        qfs_error_set(error, EPERM, false, "pinning needs root (CAP_SYS_ADMIN)");
    else if (tmpfs < 0)
        qfs_error_set(error, errno, true, "the kernel gives no tmpfs with huge pages");
    return tmpfs;
}

struct qfs_pin_space *qfs_pin_space_new(bool is_turned_off)
{
    struct qfs_pin_space *space = g_new(struct qfs_pin_space, 1);

    *space = (struct qfs_pin_space){-1, -1};
    if (is_turned_off)
        qfs_error_set(&space->problem, EPERM, false, "the mount has --no-pin");
    else
        space->tmpfs = open_tmpfs(&space->problem);
    return space;
}

void qfs_pin_space_free(struct qfs_pin_space *space)
{
    qfs_fd_clear(&space->tmpfs);
    g_clear_error(&space->problem);
    g_free(space);
}

void qfs_pin_space_attach(struct qfs_pin_space *space, int connection)
{
    space->connection = connection;
    if (!space->problem)
        qfs_pin_space_probe(space, &space->problem);
}

const char *qfs_pin_space_problem(const struct qfs_pin_space *space)
{
    return space->problem ? space->problem->message : NULL;
}

int qfs_pin_space_create(const struct qfs_pin_space *space, GError **error)
{
    int fd = openat(space->tmpfs, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0400);

    if (fd < 0)
        qfs_error_set(error, errno, true, "cannot make a file in memory");
    return fd;
}

int qfs_pin_space_probe(const struct qfs_pin_space *space, GError **error)
{
    qfs_autoclose int empty = qfs_pin_space_create(space, error);
    int id = empty >= 0 ? qfs_passthrough_open(space->connection, empty, error) : 0;

    if (id)
        qfs_passthrough_close(space->connection, id);
    return id;
}
