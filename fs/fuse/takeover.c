#include "fs/fuse/takeover.h"

#include "codec/base/scope.h"
#include "fs/fuse/handshake.h"
#include "fs/output/log.h"
#include "fs/supervisor/handover.h"

#include <string.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

/* The store's path follows, with its NUL. */
struct terms {
    uint64_t format; /* first in every version */
    uint64_t device;
    struct {
        uint8_t float_type, raw_names, replaces, is_shared, is_handed_over;
    } options;
    struct qfs_secret secret;
    struct qfs_anchor anchor;
    char store[];
};

char *qfs_takeover_address(const struct qfs_server *server,
                           const struct qfs_session_options *options)
{
    dev_t device = server->store->root.own_mount;

    if (options->socket)
        return g_strdup(options->socket);
    return device ? g_strdup_printf("@qfs/%u:%u", major(device), minor(device))
                  : g_strdup_printf("@qfs/%d", getpid());
}

GBytes *qfs_takeover_terms(const struct qfs_server *server)
{
    const struct qfs_store *store = server->store;
    size_t length = strlen(server->store_path) + 1;
    struct terms *terms = g_malloc0(sizeof *terms + length);

    terms->format = QFS_LEDGER_FORMAT;
    terms->device = store->root.own_mount;
    terms->options.float_type = (uint8_t)store->options.model.float_type;
    terms->options.raw_names = store->options.model.raw_names;
    terms->options.replaces = store->options.replaces;
    terms->options.is_shared = store->options.shared;
    terms->options.is_handed_over = server->is_handed_over;
    terms->secret = store->secret;
    qfs_follower_get_anchor(store->root.follower, &terms->anchor);
    memcpy(terms->store, server->store_path, length);
    return g_bytes_new_take(terms, sizeof *terms + length);
}

static bool accept_terms(struct qfs_server *server, GBytes *offered, GError **error)
{
    g_autoptr(GBytes) wanted = qfs_takeover_terms(server);
    const struct terms *ours = g_bytes_get_data(wanted, NULL);
    const struct terms *theirs = g_bytes_get_data(offered, NULL);

    if (g_bytes_get_size(offered) <= sizeof *theirs || theirs->format != ours->format)
        return qfs_fail(error, "the two versions of qfs keep a mount's state in different ways");
    if (theirs->device != ours->device)
        return qfs_fail(error, "the qfs at the socket serves another mount");
    if (!g_str_equal(theirs->store, ours->store))
        return qfs_fail(error, "its store is %s", theirs->store);
    if (memcmp(&theirs->options, &ours->options, sizeof ours->options) != 0)
        return qfs_fail(error, "it differs in --dtype, --raw-names, --replace or --allow-other");
    server->store->secret = theirs->secret;
    qfs_follower_set_anchor(server->store->root.follower, &theirs->anchor);
    qfs_entry_unref(server->root);
    server->root = qfs_entry_of_root(server->store, error);
    return server->root != NULL;
}

static gboolean is_pin(void *record, void *unused, void *context)
{
    return ((const struct qfs_ledger_record *)record)->key.table == QFS_LEDGER_PIN;
}

/* A view whose source has been written to is lost to its readers already. */
static bool check_views(struct qfs_server *server, struct qfs_ledger *ledger, GError **error)
{
    struct qfs_nodes *nodes = qfs_nodes_new(server->store, server->root, ledger);
    g_autoptr(GPtrArray) views = qfs_nodes_open_views(nodes);

    for (guint i = 0; i < views->len; i++) {
        const struct qfs_entry *view = views->pdata[i];

        qfs_version_examine(view->version, NULL);
        if (view->version->problem && qfs_sources_verify(view->version->sources, NULL))
            return qfs_fail(error, "%s: it is open, and this qfs would not give the same view",
                            view->path);
    }
    return true;
}

/* In a child, so that a crash harms nothing, and the supervisor stays small and keeps one thread.
 */
static bool try_out(struct qfs_server *server, struct qfs_ledger *ledger,
                    const struct qfs_engine_options *engine, GError **error)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        qfs_fd_clear(&ledger->socket);
        if ((!engine || qfs_engine_new(engine, error)) && check_views(server, ledger, error))
            _exit(EXIT_SUCCESS);
        qfs_log("%s", (*error)->message);
        _exit(EXIT_FAILURE);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return qfs_fail_errno(error, "cannot start a worker");
    return status == 0 || qfs_fail(error, "a trial has failed");
}

static bool fail_silence(GError **error)
{
    return qfs_fail_as(error, ECONNRESET, "its qfs has broken off");
}

/* Says `word`, and checks the state that comes of it. `*connection` is set if that has one. */
static bool ask_for_state(struct qfs_server *server, struct qfs_ledger *old,
                          enum qfs_handover_word word, const struct qfs_engine_options *engine,
                          int *connection, GError **error)
{
    g_hash_table_remove_all(old->records);

    g_autoptr(qfs_ledger_record) end =
        qfs_handover_say(old, word) ? qfs_handover_await(old, QFS_HANDOVER_END, -1) : NULL;
    g_autoptr(qfs_ledger_record) terms = qfs_handover_take(old, QFS_HANDOVER_TERMS);
    const char *cannot_pin = qfs_pin_space_problem(server->pin_space);

    if (!end || !terms)
        return fail_silence(error);
    *connection = g_steal_fd(&end->fd);
    if (cannot_pin && g_hash_table_find(old->records, is_pin, NULL))
        return qfs_fail(error, "it has pinned views, and here %s", cannot_pin);
    return accept_terms(server, terms->bytes, error) && try_out(server, old, engine, error);
}

/* Takes over `*connection` if it succeeds. */
static bool resume(struct fuse_session *session, int *connection, GError **error)
{
    g_autofree char *name = g_strdup_printf("/dev/fd/%d", *connection);

    if (*connection < 0 || fuse_session_mount(session, name) != 0)
        return qfs_fail(error, "its connection has not come through");
    *connection = -1;
    return qfs_handshake_resume(session) || qfs_fail(error, "libfuse has refused its connection");
}

bool qfs_takeover(struct fuse_session *session, struct qfs_server *server,
                  struct qfs_supervisor *supervisor, const struct qfs_session_options *options,
                  GError **error)
{
    struct qfs_ledger *old = &supervisor->ledger;
    qfs_autoclose int connection = -1;

    if (!qfs_handover_connect(old, supervisor->address, error) ||
        !ask_for_state(server, old, QFS_HANDOVER_REHEARSE, &options->engine, &connection, error) ||
        !ask_for_state(server, old, QFS_HANDOVER_YIELD, NULL, &connection, error) ||
        !resume(session, &connection, error))
        return false;

    g_autoptr(qfs_ledger_record) commit = qfs_handover_say(old, QFS_HANDOVER_ACCEPT)
                                              ? qfs_handover_await(old, QFS_HANDOVER_COMMIT, -1)
                                              : NULL;

    supervisor->is_heir = commit != NULL;
    return supervisor->is_heir || fail_silence(error);
}
