#include "codec/scheme/settings.h"
#include "fs/cli/command.h"
#include "fs/cli/daemon.h"
#include "fs/cli/mount_table.h"
#include "fs/fuse/session.h"
#include "fs/memory/budget.h"
#include "fs/output/log.h"
#include "fs/tree/store.h"

#include <stdlib.h>
#include <sys/stat.h>

static struct {
    gboolean foreground;
    gboolean replace;
    gboolean allow_other;
    char **fuse_options;
    char *cache_size;
    char **pin_globs;
    gboolean no_pin;
    char **link_roots;
    gboolean take_over;
    char *socket;
    gboolean linger;
} given;

static char *find_mount_point(const char *path, int *turn, bool *is_live, GError **error)
{
    if (qfs_session_is_handed_over(path))
        return g_strdup(path);

    g_autofree char *resolved = qfs_mount_point_resolve(path, error);

    if (!resolved && (*error)->code == ENOENT) {
        g_clear_error(error);
        return qfs_null(qfs_fail_as(
            error, ENOENT, "%s: there is no such mount point; make it with `mkdir -p`", path));
    }
    if (!resolved)
        return NULL;
    *turn = qfs_mount_point_take_turn(resolved);
    if (qfs_mount_point_is_qfs(resolved) && qfs_mount_point_is_dead(resolved) &&
        !qfs_mount_point_clear(path, resolved, true, error))
        return NULL;
    *is_live = qfs_mount_point_is_qfs(resolved);
    if (*is_live && !given.take_over)
        return qfs_null(qfs_fail_as(
            error, EBUSY,
            "%s: qfs is already mounted there; run `qfs unmount` on it first, or add --take-over",
            path));
    if (!*is_live && !g_file_test(resolved, G_FILE_TEST_IS_DIR))
        return qfs_null(
            qfs_fail_as(error, ENOTDIR, "%s: the mount point is not a directory", path));
    return g_steal_pointer(&resolved);
}

/* libfuse refuses these. They change nothing here: no time of access is ever set, and no link is
 * shown. */
static const char idle_options[] =
    "diratime|nodiratime|relatime|norelatime|strictatime|nostrictatime|lazytime|nolazytime|"
    "symfollow|nosymfollow|iversion|noiversion|nomand|silent|loud";

static char *join_fuse_options(void)
{
    g_autofree char *listed = given.fuse_options ? g_strjoinv(",", given.fuse_options) : NULL;
    g_auto(GStrv) options = g_strsplit(listed ? listed : "", ",", 0);
    GString *kept = g_string_new(given.allow_other ? "allow_other" : "");

    for (char **option = options; *option; option++) {
        if (!qfs_is_one_of(*option, idle_options))
            g_string_append_printf(kept, "%s%s", kept->len ? "," : "", *option);
    }
    return g_string_free(kept, FALSE);
}

static void end_turn(void *daemon)
{
    qfs_mount_point_end_turn(&((struct qfs_daemon *)daemon)->turn);
}

static void unmount(const char *mount_point)
{
    g_autoptr(GError) error = NULL;

    if (!qfs_mount_point_clear(mount_point, mount_point, true, &error))
        qfs_log("%s", error->message);
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    struct qfs_daemon daemon = {.turn = -1};
    struct qfs_session_options options = {.engine = arguments->engine,
                                          .model = arguments->model,
                                          .detach = qfs_daemon_detach,
                                          .announce = qfs_daemon_announce,
                                          .mounted = end_turn,
                                          .handed_over = qfs_daemon_hand_over,
                                          .unmount = unmount,
                                          .context = &daemon};

    if (given.pin_globs && given.no_pin)
        return qfs_fail_usage(error, "choose one of --pin and --no-pin");
    options.engine.cache_size = qfs_budget()->blocks;
    if (given.cache_size &&
        !qfs_parse_size("--cache-size", given.cache_size, &options.engine.cache_size, error))
        return false;

    g_autofree char *fuse_options = join_fuse_options();
    g_autofree char *store = qfs_store_name(arguments->operands[0]);

    if (!store)
        return qfs_fail_errno(error, "%s: cannot open the store", arguments->operands[0]);

    g_autofree char *mount_point =
        find_mount_point(arguments->operands[1], &daemon.turn, &options.takes_over, error);
    g_autofree char *socket = given.socket ? g_canonicalize_filename(given.socket, NULL) : NULL;

    /* The daemon leaves the working directory. */
    for (char **root = given.link_roots; root && *root; root++) {
        g_autofree char *relative = *root;

        *root = g_canonicalize_filename(relative, NULL);
    }
    if (!mount_point || (!given.foreground && !qfs_daemon_fork(&daemon, error)))
        return false;
    if (!given.foreground && !daemon.is_child)
        return true;
    options.store = store;
    options.link_roots = given.link_roots;
    options.pin_globs = given.pin_globs;
    options.never_pins = given.no_pin;
    options.replaces = given.replace;
    options.mount_point = mount_point;
    options.fuse_options = fuse_options;
    options.socket = socket;

    bool ok = qfs_session_run(&options, error);

    if (daemon.has_handed_over && given.linger)
        qfs_daemon_linger();
    return ok;
}

static const GOptionEntry options[] = {
    {"foreground", 'f', 0, G_OPTION_ARG_NONE, &given.foreground,
     "Stay in the foreground and log to standard error"},
    {"replace", 0, 0, G_OPTION_ARG_NONE, &given.replace,
     "Show views in place of their sources, under the names that loaders expect"},
    {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &given.fuse_options,
     "Pass mount options to FUSE", "OPTS"},
    {"allow-other", 0, 0, G_OPTION_ARG_NONE, &given.allow_other,
     "Let other users in, as far as the store's permissions do"},
    {"link-root", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.link_roots,
     "With --allow-other, also follow links that lead into DIR", "DIR"},
    {"cache-size", 0, 0, G_OPTION_ARG_STRING, &given.cache_size,
     "Keep this much in decoded blocks (default: 256M, or an eighth of the memory)", "SIZE"},
    {"pin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.pin_globs,
     "Hold matching views in huge pages from their first open (needs root)", "GLOB"},
    {"no-pin", 0, 0, G_OPTION_ARG_NONE, &given.no_pin, "Never hold a view in huge pages"},
    {"take-over", 0, 0, G_OPTION_ARG_NONE, &given.take_over,
     "If qfs is mounted there, take its place without disturbing readers"},
    {"socket", 0, 0, G_OPTION_ARG_FILENAME, &given.socket,
     "Meet the last and the next qfs here, as containers must", "PATH"},
    {"linger", 0, 0, G_OPTION_ARG_NONE, &given.linger,
     "Once taken over, wait for SIGTERM before exiting"},
    {0},
};

const struct qfs_command qfs_command_mount = {
    .name = "mount",
    .operands = "STORE MOUNTPOINT",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Show a folder of models with a bf16 view beside each",
    .details =
        "The store appears read-only and unchanged. Beside each model X there is\n"
        "X-bf16.safetensors and the folder X-bf16/, or X-bf16.error with the reason why not.\n"
        "With --replace, it appears as if nothing in it had been quantized.\n"
        "The command returns once the mount works, and the daemon then logs to syslog.\n\n"
        "QFS_CPU=scalar|avx2|avx512|neon caps the instruction set.\n\n"
        "Example:\n  qfs mount ./quant /mnt/models",
    .takes = QFS_TAKES_NAMES | QFS_TAKES_DEVICE,
    .options = options,
    .run = run,
};
