#include "fs/cli/daemon.h"

#include "codec/base/scope.h"
#include "fs/log.h"

#include <fcntl.h>
#include <sys/wait.h>

static bool await_child(pid_t child, int ready_fd, GError **error)
{
    char ready;
    int status = 0;

    if (TEMP_FAILURE_RETRY(read(ready_fd, &ready, 1)) == 1)
        return true;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) &&
           qfs_fail(error, "the daemon died while starting: %s", g_strsignal(WTERMSIG(status)));
}

bool qfs_daemon_fork(struct qfs_daemon *daemon, GError **error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return qfs_fail_errno(error, "cannot start the daemon");

    qfs_autoclose int read_end = ends[0];
    qfs_autoclose int write_end = ends[1];
    pid_t child = fork();

    if (child < 0)
        return qfs_fail_errno(error, "cannot start the daemon");
    if (child > 0) {
        qfs_fd_clear(&write_end);
        return await_child(child, read_end, error);
    }
    *daemon = (struct qfs_daemon){true, g_steal_fd(&write_end)};
    setsid();
    return chdir("/") == 0 || qfs_fail_errno(error, "cannot start the daemon");
}

void qfs_daemon_ready(struct qfs_daemon *daemon)
{
    qfs_autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    qfs_log_use_syslog();
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO && null >= 0; stream++)
        dup2(null, stream);
    if (write(daemon->ready_fd, "", 1) != 1)
        qfs_log("the command that started this mount has gone");
    qfs_fd_clear(&daemon->ready_fd);
}
