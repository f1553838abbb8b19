#include "fs/fuse/session.h"

#include "codec/base/scope.h"
#include "fs/fuse/handshake.h"
#include "fs/fuse/status.h"
#include "fs/fuse/takeover.h"
#include "fs/fuse/worker.h"
#include "fs/output/log.h"
#include "fs/supervisor/handover.h"
#include "fs/supervisor/quarantine.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

typedef struct fuse_session fuse_session;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fuse_session, fuse_session_destroy)

G_GNUC_PRINTF(2, 0)
static void log_fuse(enum fuse_log_level level, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);

    qfs_log("%s", message);
}

static bool is_shared(const char *fuse_options)
{
    g_auto(GStrv) options = g_strsplit(fuse_options, ",", 0);

    return g_strv_contains((const char *const *)options, "allow_other") ||
           g_strv_contains((const char *const *)options, "allow_root");
}

/* libfuse ends a session unless it is told of this option a second time. */
static void confirm_max_read(void *server, struct fuse_conn_info *connection)
{
    connection->max_read = ((const struct qfs_server *)server)->max_read;
}

static struct fuse_session *session_new(const struct qfs_session_options *options,
                                        struct qfs_server *server)
{
    struct fuse_lowlevel_ops handlers = {.init = confirm_max_read};
    g_autofree char *name = g_strconcat("fsname=", options->store, NULL);
    g_autofree char *all = NULL;

    qfs_directory_handlers(&handlers);
    qfs_file_handlers(&handlers);
    qfs_status_handlers(&handlers);

    /* Later options win: the user may change the name, but not the type or the safety. */
    fuse_opt_add_opt_escaped(&all, name);
    if (*options->fuse_options)
        fuse_opt_add_opt(&all, options->fuse_options);
    fuse_opt_add_opt(&all, "ro,subtype=" QFS_MOUNT_SUBTYPE);
    if (server->store->options.shared)
        fuse_opt_add_opt(&all, "default_permissions");

    char *words[] = {"qfs", "-o", all};
    struct fuse_args arguments = FUSE_ARGS_INIT(G_N_ELEMENTS(words), words);
    const struct fuse_opt own[] = {{"max_read=%u", offsetof(struct qfs_server, max_read)},
                                   FUSE_OPT_KEY("max_read=", FUSE_OPT_KEY_KEEP),
                                   FUSE_OPT_END};
    struct fuse_session *session =
        fuse_opt_parse(&arguments, server, own, NULL) == 0
            ? fuse_session_new(&arguments, &handlers, sizeof handlers, server)
            : NULL;

    fuse_opt_free_args(&arguments);
    return session;
}

/* Only root may, and only after INIT. The setting is this mount's own, and goes with it. */
static void widen_kernel_window(dev_t device)
{
    g_autofree char *path =
        g_strdup_printf("/sys/class/bdi/%u:%u/read_ahead_kb", major(device), minor(device));
    qfs_autoclose int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd >= 0)
        dprintf(fd, "%d", QFS_KERNEL_WINDOW / 1024);
}

/* Nobody is serving yet, so this must not ask the mount. Returns 0 if the kernel does not tell. */
static dev_t device_of(struct fuse_session *session, const char *mount_point)
{
    static const char label[] = "fuse_connection:";
    g_autofree char *path = g_strdup_printf("/proc/self/fdinfo/%d", fuse_session_fd(session));
    g_autofree char *facts = NULL;
    struct statx mount;

    if (!qfs_session_is_handed_over(mount_point))
        return statx(AT_FDCWD, mount_point, AT_STATX_DONT_SYNC, 0, &mount) == 0
                   ? makedev(mount.stx_dev_major, mount.stx_dev_minor)
                   : 0;

    const char *found = g_file_get_contents(path, &facts, NULL, NULL) ? strstr(facts, label) : NULL;

    return found ? makedev(0, (unsigned)g_ascii_strtoull(found + strlen(label), NULL, 10)) : 0;
}

static bool check_pin_option(const struct qfs_pin_space *space,
                             const struct qfs_session_options *options, GError **error)
{
    const char *problem = qfs_pin_space_problem(space);

    return !options->pin_globs || !problem ||
           qfs_fail_as(error, EPERM, "--pin cannot work here: %s", problem);
}

static void on_ready(void *context)
{
    const struct qfs_session_options *options = context;

    options->detach(options->context);
    options->announce(options->context);
}

/* libfuse or fusermount3 has logged its own view of the cause. This adds the likely cure. */
static bool fail_to_mount(const struct qfs_server *server, const char *mount_point, GError **error)
{
    const char *cure = "";

    if (server->is_handed_over)
        cure = "; it must be an open /dev/fuse that has been mounted";
    else if (access("/dev/fuse", R_OK | W_OK) != 0)
        cure = errno == ENOENT ? ", as there is no /dev/fuse; run `modprobe fuse`, or give the "
                                 "container --device /dev/fuse"
                               : ", as you may not open /dev/fuse; its usual mode is 0666";
    else if (getuid() == 0)
        cure = "; in a container, mounting needs --cap-add SYS_ADMIN";
    else if (access(mount_point, W_OK) != 0)
        cure = "; choose a folder that you may write to, or mount as root";
    else if (server->store->options.shared)
        cure = "; to let other users in, put user_allow_other in /etc/fuse.conf or mount as root";
    return qfs_fail(error, "%s: cannot mount it%s", mount_point, cure);
}

/*
 * fusermount3 writes to the standard streams, and with auto_unmount it stays for as long as the
 * mount. It gets a file in their place, or whoever reads this command's output would wait for ever.
 */
static bool mount_session(struct fuse_session *session, const char *mount_point)
{
    qfs_autoclose int complaints = memfd_create("fusermount3", MFD_CLOEXEC);
    qfs_autoclose int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    qfs_autoclose int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    char said[4096];

    dup2(complaints, STDOUT_FILENO);
    dup2(complaints, STDERR_FILENO);

    bool is_mounted = fuse_session_mount(session, mount_point) == 0;
    ssize_t size = pread(complaints, said, sizeof said, 0);

    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    fwrite(said, 1, (size_t)MAX(size, 0), stderr);
    return is_mounted;
}

/* Answers the kernel's INIT. libfuse cannot resume a session, so every worker inherits this one. */
static bool begin(struct fuse_session *session, struct qfs_server *server, const char *mount_point,
                  GError **error)
{
    struct qfs_handshake wishes = {!qfs_pin_space_problem(server->pin_space),
                                   server->is_handed_over};

    if (!qfs_handshake(session, wishes))
        return qfs_fail(error, "%s: the kernel did not accept the mount", mount_point);
    widen_kernel_window(server->store->root.own_mount);
    return true;
}

/* An heir cannot turn back any more, so for it nothing here is a reason to end the mount. */
static bool prepare(struct qfs_server *server, struct qfs_supervisor *supervisor,
                    const struct qfs_session_options *options, GError **error)
{
    supervisor->terms = qfs_takeover_terms(server);
    /* The supervisor never sweeps, and would keep the store from being unmounted. */
    qfs_follower_let_go(server->store->root.follower);
    qfs_pin_space_attach(server->pin_space, supervisor->connection);
    if (supervisor->is_heir)
        return true;
    if (options->socket)
        supervisor->listener = qfs_handover_listen(supervisor->address, error);
    return (!options->socket || supervisor->listener >= 0) &&
           check_pin_option(server->pin_space, options, error);
}

/* A mount is ended by its name, which after a lazy unmount may have passed to another mount. */
static void unmount_if_own(struct fuse_session **session, dev_t own,
                           const struct qfs_session_options *options)
{
    bool has_ended = poll(&(struct pollfd){fuse_session_fd(*session)}, 1, 0) > 0;
    bool is_there = !has_ended && (!own || device_of(*session, options->mount_point) == own);

    if (has_ended || is_there)
        fuse_session_unmount(*session);
    g_clear_pointer(session, fuse_session_destroy);
    if (is_there && options->takes_over)
        options->unmount(options->mount_point);
}

/*
 * A stuck thread may outlive the process's exit, and would keep its descriptors open. So the worker
 * first cuts itself off, from the kernel and then from the ledger.
 */
G_GNUC_NORETURN static void end_stuck_worker(struct fuse_session *session,
                                             const struct qfs_server *server,
                                             const struct qfs_supervisor *supervisor,
                                             const struct qfs_session_options *options)
{
    qfs_log("the worker stops while the store still keeps it waiting");
    if (qfs_supervisor_tell(supervisor, QFS_PHASE_STUCK))
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), supervisor->connection);
    else
        unmount_if_own(&session, server->store->root.own_mount, options);
    shutdown(supervisor->ledger.socket, SHUT_RDWR);
    _exit(0);
}

static bool mount_and_serve(struct qfs_server *server, struct qfs_supervisor *supervisor,
                            const struct qfs_session_options *options, GError **error)
{
    g_autoptr(fuse_session) session = session_new(options, server);

    if (!session)
        return qfs_fail_as(error, EINVAL, "-o %s: these mount options are not valid",
                           options->fuse_options);
    if (!qfs_quarantine_share(error))
        return false;
    if (!options->takes_over && !mount_session(session, options->mount_point))
        return fail_to_mount(server, options->mount_point, error);
    server->store->root.own_mount = device_of(session, options->mount_point);
    options->mounted(options->context);

    g_autofree char *address = qfs_takeover_address(server, options);
    bool follows = qfs_store_follow(server->store, options->store, error);

    supervisor->address = address;
    if (options->takes_over &&
        !(follows && qfs_takeover(session, server, supervisor, options, error)))
        return qfs_fail_in(
            error, "%s: the mount stays as it is, and is not taken over: ", options->mount_point);
    supervisor->connection = fuse_session_fd(session);

    bool ok = follows &&
              (options->takes_over || begin(session, server, options->mount_point, error)) &&
              prepare(server, supervisor, options, error) && qfs_supervisor_run(supervisor, error);

    if (supervisor->is_worker) {
        ok = qfs_worker_run(session, server, supervisor, options, error);
        if (server->is_stuck)
            end_stuck_worker(session, server, supervisor, options);
        /* A worker that has outlived its supervisor must unmount in its place. */
        if (!ok || qfs_supervisor_tell(supervisor, QFS_PHASE_DONE))
            return ok;
    }
    if (supervisor->has_handed_over)
        options->handed_over(options->context, supervisor->heir);
    else
        unmount_if_own(&session, server->store->root.own_mount, options);
    return ok;
}

bool qfs_session_is_handed_over(const char *mount_point)
{
    return g_str_has_prefix(mount_point, "/dev/fd/") &&
           g_ascii_string_to_unsigned(mount_point + strlen("/dev/fd/"), 10, 0, INT_MAX, NULL, NULL);
}

bool qfs_session_run(const struct qfs_session_options *options, GError **error)
{
    sigset_t stop_signals;

    /* Blocked before any thread starts, so that only those who wait for them receive them. */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    fuse_set_log_func(log_fuse);

    bool is_handed_over = qfs_session_is_handed_over(options->mount_point);
    struct qfs_store_options store_options = {options->model, true,
                                              is_handed_over || is_shared(options->fuse_options),
                                              options->link_roots, options->replaces};
    g_autoptr(qfs_store) store = qfs_store_open(options->store, store_options, error);
    g_autoptr(qfs_entry) root = store ? qfs_entry_of_root(store, error) : NULL;

    if (!root)
        return false;

    g_autoptr(qfs_pin_space) pin_space = qfs_pin_space_new(options->never_pins);

    if (!check_pin_option(pin_space, options, error))
        return false;

    struct qfs_server server = {options->store,
                                store,
                                g_steal_pointer(&root),
                                pin_space,
                                is_handed_over,
                                .supervisor = getpid(),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    struct qfs_supervisor supervisor =
        qfs_supervisor_make(&stop_signals, on_ready, (void *)options);
    bool served = mount_and_serve(&server, &supervisor, options, error);

    qfs_supervisor_finish(&supervisor);
    g_clear_pointer(&server.root, qfs_entry_unref);
    return served;
}
