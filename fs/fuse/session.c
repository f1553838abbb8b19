#include "fs/fuse/session.h"

#include "codec/base/scope.h"
#include "fs/fuse/backing.h"
#include "fs/fuse/loop.h"
#include "fs/fuse/status.h"
#include "fs/log.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#define PIN_FAILURE "--pin cannot work here: "

enum {
    SWEEP_SECONDS = 1,
    BACKGROUND_REQUESTS = 64,
};

typedef struct fuse_session fuse_session;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fuse_session, fuse_session_destroy)

static void handle_init(void *server, struct fuse_conn_info *connection)
{
    if (((struct qfs_server *)server)->pins)
        qfs_backing_want(connection);
    /* An inode never changes, and a listing should always bring its attributes. */
    connection->want &= ~(unsigned)(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO);
    /* libfuse sizes every request by max_write, also on a filesystem that is never written. */
    connection->max_write = QFS_READ_MAX;
    connection->max_background = BACKGROUND_REQUESTS;
    connection->congestion_threshold = BACKGROUND_REQUESTS;
}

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

static struct fuse_session *session_new(const struct qfs_session_options *options,
                                        struct qfs_server *server)
{
    struct fuse_lowlevel_ops handlers = {.init = handle_init};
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
    if (server->tree->shared)
        fuse_opt_add_opt(&all, "default_permissions");

    char *words[] = {"qfs", "-o", all};
    struct fuse_args arguments = FUSE_ARGS_INIT(G_N_ELEMENTS(words), words);
    struct fuse_session *session = fuse_session_new(&arguments, &handlers, sizeof handlers, server);

    fuse_opt_free_args(&arguments);
    return session;
}

/* Only root may, and only after INIT. The setting is this mount's own, and goes with it. */
static void widen_kernel_window(const char *mount_point)
{
    struct stat mount;

    if (stat(mount_point, &mount) != 0)
        return;

    g_autofree char *path = g_strdup_printf("/sys/class/bdi/%u:%u/read_ahead_kb",
                                            major(mount.st_dev), minor(mount.st_dev));
    qfs_autoclose int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd >= 0)
        dprintf(fd, "%d", QFS_KERNEL_WINDOW / 1024);
}

static void sweep(struct qfs_server *server)
{
    if (server->pins)
        qfs_pins_sweep(server->pins);
    qfs_catalog_sweep(server->tree->catalog);
    malloc_trim(0);
}

static bool serve(struct fuse_session *session, struct qfs_server *server,
                  const struct qfs_session_options *options, const sigset_t *stop_signals,
                  GError **error)
{
    /* The first request is the kernel's INIT. */
    if (!qfs_loop_serve_one(session))
        return qfs_fail(error, "%s: the kernel did not accept the mount", options->mount_point);

    if (server->pins && !qfs_pins_start(server->pins, session, error))
        return qfs_fail_in(error, PIN_FAILURE);

    struct qfs_loop *loop = qfs_loop_start(session, server->engine, error);

    if (!loop)
        return false;
    widen_kernel_window(options->mount_point);
    options->ready(options->context);
    while (sigtimedwait(stop_signals, NULL, &(struct timespec){SWEEP_SECONDS}) < 0)
        sweep(server);
    qfs_ahead_stop(server->ahead);
    qfs_loop_stop(loop);
    return true;
}

static bool mount_and_serve(struct qfs_server *server, const struct qfs_session_options *options,
                            const sigset_t *stop_signals, GError **error)
{
    g_autoptr(fuse_session) session = session_new(options, server);

    if (!session)
        return qfs_fail_as(error, EINVAL, "-o %s: these mount options are not valid",
                           options->fuse_options);
    if (fuse_session_mount(session, options->mount_point) != 0)
        return qfs_fail(error, "%s: cannot mount it", options->mount_point);

    bool served = serve(session, server, options, stop_signals, error);

    if (server->pins)
        qfs_pins_stop(server->pins);
    fuse_session_unmount(session);
    return served;
}

bool qfs_session_run(const struct qfs_session_options *options, GError **error)
{
    sigset_t stop_signals;

    /* Blocked before any thread starts, so that only the wait in serve() receives them. */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    fuse_set_log_func(log_fuse);

    g_autoptr(qfs_tree) tree =
        qfs_tree_open(options->store, options->mount_point, is_shared(options->fuse_options),
                      options->model, error);
    g_autoptr(qfs_entry) root = tree ? qfs_tree_root(tree, error) : NULL;
    g_autoptr(qfs_engine) engine = root ? qfs_engine_new(&options->engine, error) : NULL;

    if (!engine)
        return false;

    g_autoptr(qfs_pins) pins =
        options->pin_globs ? qfs_pins_new(options->pin_globs, engine, qfs_file_answer_open, error)
                           : NULL;

    if (options->pin_globs && !pins)
        return qfs_fail_in(error, PIN_FAILURE);

    struct qfs_server server = {
        .store = options->store,
        .tree = tree,
        .engine = engine,
        .nodes = qfs_nodes_new(root),
        .ahead = qfs_ahead_new(options->mount_point, MIN(engine->threads, g_get_num_processors())),
        .pins = pins,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .snapshots = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
    };
    bool served = mount_and_serve(&server, options, &stop_signals, error);

    g_hash_table_unref(server.snapshots);
    qfs_ahead_free(server.ahead);
    qfs_nodes_free(server.nodes);
    return served;
}
