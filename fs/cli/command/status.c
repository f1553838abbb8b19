#include "fs/fuse/status.h"

#include "codec/base/scope.h"
#include "fs/cli/command.h"
#include "fs/cli/metrics_server.h"
#include "fs/cli/mount_table.h"
#include "fs/cli/prometheus.h"
#include "fs/output/log.h"
#include "fs/output/report.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

static gboolean prometheus, waits, wants_own, ignores_store;
static char *listen_address;
static int timeout_seconds = 10;

struct answer {
    int failure; /* an errno */
    struct qfs_status_reply reply;
};

/* Whoever reads this command's output must not be kept waiting by a child that is stuck. */
static bool ask_as_child(const char *mount_point, int socket)
{
    struct answer answer = {0};

    close(STDOUT_FILENO);
    close(STDERR_FILENO);

    int fd = open(mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 || ioctl(fd, QFS_STATUS_IOCTL, &answer.reply) != 0)
        answer.failure = errno;
    answer.reply.json[sizeof answer.reply.json - 1] = '\0';
    qfs_fd_clear(&fd);
    return send(socket, &answer, sizeof answer, 0) == sizeof answer;
}

/* A process that waits for a hung mount may not even be killable, so another does the asking. */
static struct answer ask_with_deadline(const char *mount_point)
{
    struct answer answer = {ETIMEDOUT};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct answer){errno};

    qfs_autoclose int ours = ends[0];
    qfs_autoclose int theirs = ends[1];
    pid_t child = fork();

    if (child == 0)
        _exit(!ask_as_child(mount_point, theirs));
    if (child < 0)
        return (struct answer){errno};
    if (poll(&(struct pollfd){ours, POLLIN}, 1, timeout_seconds * 1000) == 1 &&
        recv(ours, &answer, sizeof answer, 0) > 0)
        waitpid(child, NULL, 0);
    else
        kill(child, SIGKILL);
    return answer;
}

static cJSON *ask(const char *path, GError **error)
{
    g_autofree char *mount_point = qfs_mount_point_find(path, error);

    if (!mount_point)
        return NULL;

    struct answer answer = ask_with_deadline(mount_point);

    if (!answer.failure)
        return qfs_json_parse_python(answer.reply.json, strlen(answer.reply.json), error);
    if (answer.failure == ENOTCONN || answer.failure == ECONNABORTED)
        return qfs_null(qfs_fail_as(error, ENOTCONN,
                                    "%s: the mount is dead, as its daemon has ended; mount it "
                                    "again, or clear it with `qfs unmount`",
                                    path));
    if (answer.failure == ETIMEDOUT)
        return qfs_null(qfs_fail_as(error, ETIMEDOUT, "%s: the mount has not answered in %d s",
                                    path, timeout_seconds));
    return qfs_null(qfs_fail_as(error, answer.failure, "%s: cannot ask the mount: %s", path,
                                g_strerror(answer.failure)));
}

static void print_for_people(const cJSON *status)
{
    const cJSON *views = qfs_json_get(status, "views");

    qfs_report_fields(status);
    if (cJSON_GetArraySize(views) == 0)
        return;
    putchar('\n');
    qfs_report_table(views,
                     (const char *const[]){"view", "size_bytes", "served_from", "why", NULL});
}

/* While one qfs takes a mount over from another, each container must know whose daemon answers. */
static bool check_own(const char *path, const cJSON *status, GError **error)
{
    const char *host = qfs_json_string(qfs_json_get(status, "host"));

    return g_strcmp0(host, g_get_host_name()) == 0 ||
           qfs_fail_as(error, EREMOTE, "%s: its daemon runs on %s, and this is %s", path,
                       host ? host : "an unknown host", g_get_host_name());
}

/* Sets `status` if a daemon that counts has answered, even if the mount is not healthy. */
static bool check_health(const char *path, cJSON **status, GError **error)
{
    g_autoptr(cJSON) answer = ask(path, error);

    if (!answer || (wants_own && !check_own(path, answer, error)))
        return false;
    *status = g_steal_pointer(&answer);

    const char *problem = qfs_json_string(qfs_json_get(*status, "store_problem"));

    return !problem || ignores_store || qfs_fail_as(error, EIO, "%s", problem);
}

static void await_health(const char *path)
{
    g_autofree char *last_reason = NULL;

    for (;; g_usleep(G_USEC_PER_SEC / 4)) {
        g_autoptr(cJSON) status = NULL;
        g_autoptr(GError) error = NULL;

        if (check_health(path, &status, &error))
            return;
        if (g_strcmp0(error->message, last_reason) != 0)
            qfs_log("waiting: %s", error->message);
        g_free(last_reason);
        last_reason = g_strdup(error->message);
    }
}

static bool print_metrics(const char *path, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autoptr(cJSON) status = NULL;
    bool is_healthy = check_health(path, &status, error);

    qfs_prometheus_print(absolute, status);
    return is_healthy;
}

static void answer_scrape(const char *path)
{
    g_autoptr(GError) error = NULL;

    if (!print_metrics(path, &error))
        qfs_log("%s", error->message);
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    const char *path = arguments->operands[0];

    if (prometheus && arguments->json)
        return qfs_fail_usage(error, "choose one of --json and --prometheus");
    if (listen_address && (!prometheus || waits))
        return qfs_fail_usage(error, "--listen goes with --prometheus, and not with --wait");
    if (timeout_seconds < 1 || timeout_seconds > INT_MAX / 1000)
        return qfs_fail_usage(error, "--timeout %d: give a number of seconds, from 1",
                              timeout_seconds);
    if (listen_address)
        return qfs_metrics_serve(listen_address, answer_scrape, path, error);
    if (waits)
        await_health(path);
    if (prometheus)
        return print_metrics(path, error);

    g_autoptr(cJSON) status = NULL;
    bool is_healthy = check_health(path, &status, error);

    if (status)
        (arguments->json ? qfs_report_json : print_for_people)(status);
    return is_healthy;
}

static const GOptionEntry options[] = {
    {"prometheus", 0, 0, G_OPTION_ARG_NONE, &prometheus, "Print metrics for Prometheus"},
    {"listen", 0, 0, G_OPTION_ARG_STRING, &listen_address,
     "With --prometheus, stay and serve them over HTTP, as /metrics", "[HOST]:PORT"},
    {"wait", 0, 0, G_OPTION_ARG_NONE, &waits, "First wait until the mount is there and healthy"},
    {"own", 0, 0, G_OPTION_ARG_NONE, &wants_own,
     "Fail unless the daemon has this host name, as in the same pod"},
    {"ignore-store", 0, 0, G_OPTION_ARG_NONE, &ignores_store,
     "Succeed if the daemon answers, even if its store is unusable"},
    {"timeout", 0, 0, G_OPTION_ARG_INT, &timeout_seconds,
     "Wait this long for an answer (default: 10)", "SECONDS"},
    {0},
};

const struct qfs_command qfs_command_status = {
    .name = "status",
    .operands = "MOUNTPOINT",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Print a mount's counters, and how it serves each open view",
    .details =
        "Fails if the mount is missing, dead or hung, or its store is unusable, so it serves\n"
        "as a health check.",
    .takes = QFS_TAKES_JSON,
    .options = options,
    .run = run,
};
