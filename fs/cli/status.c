#include "fs/fuse/status.h"

#include "codec/base/scope.h"
#include "fs/cli/command.h"
#include "fs/cli/mount_table.h"
#include "fs/cli/report.h"

#include <fcntl.h>
#include <string.h>

static cJSON *ask(const char *path, GError **error)
{
    g_autofree char *mount_point = qfs_mount_point_find(path, error);
    struct qfs_status_reply reply = {0};

    if (!mount_point)
        return NULL;

    qfs_autoclose int fd = open(mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0 && ioctl(fd, QFS_STATUS_IOCTL, &reply) == 0) {
        reply.json[sizeof reply.json - 1] = '\0';
        return qfs_json_parse_python(reply.json, strlen(reply.json), error);
    }
    if (errno == ENOTCONN)
        return qfs_null(qfs_fail_as(
            error, ENOTCONN,
            "%s: the mount is dead, as its daemon has ended; clear it with `qfs unmount`", path));
    return qfs_null(qfs_fail_errno(error, "%s: cannot ask the mount", path));
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    g_autoptr(cJSON) status = ask(arguments->operands[0], error);

    if (status)
        (arguments->json ? qfs_report_json : qfs_report_fields)(status);
    return status != NULL;
}

const struct qfs_command qfs_command_status = {
    .name = "status",
    .operands = "MOUNTPOINT",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Print a mount's device and counters",
    .details = "Fails if the mount does not answer.",
    .takes = QFS_TAKES_JSON,
    .run = run,
};
