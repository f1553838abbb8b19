#include "fs/cli/daemon.h"

#include "codec/base/scope.h"
#include "fs/output/log.h"
#include "fs/supervisor/socket_address.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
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
    daemon->is_child = true;
    daemon->ready_fd = g_steal_fd(&write_end);
    setsid();
    return chdir("/") == 0 || qfs_fail_errno(error, "cannot start the daemon");
}

void qfs_daemon_detach(void *daemon)
{
    if (!((struct qfs_daemon *)daemon)->is_child)
        return;

    qfs_autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    qfs_log_use_syslog();
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO && null >= 0; stream++)
        dup2(null, stream);
}

/* systemd's protocol is one datagram. */
static void notify(const char *message)
{
    const char *manager = g_getenv("NOTIFY_SOCKET");
    qfs_autoclose int fd = manager ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
    struct qfs_socket_address address;

    if (manager && (!qfs_socket_address_parse(&address, manager) ||
                    sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address.name,
                           address.size) < 0))
        qfs_log("%s: cannot tell the service manager %s", manager, message);
}

void qfs_daemon_announce(void *context)
{
    struct qfs_daemon *daemon = context;

    if (daemon->is_child && write(daemon->ready_fd, "", 1) != 1)
        qfs_log("the command that started this mount has gone");
    if (daemon->is_child)
        qfs_fd_clear(&daemon->ready_fd);
    else
        notify("READY=1");
}

void qfs_daemon_hand_over(void *context, pid_t heir)
{
    g_autofree char *message = g_strdup_printf("MAINPID=%d", heir);

    ((struct qfs_daemon *)context)->has_handed_over = true;
    if (heir > 0)
        notify(message);
}

/* They are those that the mount has left blocked. */
void qfs_daemon_linger(void)
{
    sigset_t blocked;

    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigdelset(&blocked, SIGCHLD);
    sigwait(&blocked, &(int){0});
}
