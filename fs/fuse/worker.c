#include "fs/fuse/worker.h"

#include "fs/fuse/loop.h"
#include "fs/memory/processors.h"
#include "fs/supervisor/quarantine.h"
#include "fs/tree/races.h"

#include <malloc.h>

enum {
    SWEEPS_PER_SLOW_SWEEP = 15,
    /* Enough for every cache to have been seen idle, and emptied. */
    SWEEPS_AFTER_A_REQUEST = 3 * SWEEPS_PER_SLOW_SWEEP + 1,
    IDLE_SECONDS = 600,
    NODES_BEFORE_PRUNING = 256,
};

static bool is_pending(const sigset_t *signals)
{
    sigset_t pending;

    sigpending(&pending);
    sigandset(&pending, &pending, signals);
    return !sigisemptyset(&pending);
}

/*
 * The kernel remembers a deleted name until it is asked for again or memory runs short. Nodes are
 * checked against the store whenever their number has doubled, which costs little for each.
 */
static void prune_nodes(struct qfs_nodes *nodes, size_t *kept, const sigset_t *stop_signals)
{
    g_autoptr(GArray) numbers = qfs_nodes_numbers(nodes, 2 * *kept + NODES_BEFORE_PRUNING);

    if (numbers->len > 0)
        *kept = 0;
    for (guint i = 0; i < numbers->len && !is_pending(stop_signals); i++)
        *kept += !qfs_nodes_prune(nodes, g_array_index(numbers, uint64_t, i));
}

static void sweep(struct qfs_server *server, unsigned number, bool had_requests, size_t *nodes_kept,
                  const sigset_t *stop_signals)
{
    bool is_slow = number % SWEEPS_PER_SLOW_SWEEP == 0;

    qfs_races_sweep(server->races);
    if (is_slow) {
        qfs_nodes_sweep(server->nodes);
        qfs_engine_sweep(server->engine);
    }
    if (had_requests)
        prune_nodes(server->nodes, nodes_kept, stop_signals);
    if (qfs_catalog_sweep(server->store->catalog) || had_requests || is_slow)
        malloc_trim(0);
}

/* Sweeps each second while there is anything to let go of, and then sleeps until a request comes.
 */
static void sweep_until_stopped(struct qfs_server *server, struct qfs_loop *loop,
                                const sigset_t *stop_signals)
{
    sigset_t awaited = *stop_signals;
    size_t nodes_kept = 0;
    unsigned sweeps_left = 0;

    sigaddset(&awaited, QFS_LOOP_WAKE_SIGNAL);
    for (unsigned sweeps = 1;; sweeps++) {
        int received = sweeps_left > 0
                           ? sigtimedwait(stop_signals, NULL, &(struct timespec){1})
                           : sigtimedwait(&awaited, NULL, &(struct timespec){IDLE_SECONDS});

        if (received > 0 && received != QFS_LOOP_WAKE_SIGNAL)
            return;

        bool had_requests = qfs_loop_had_requests(loop);

        sweep(server, sweeps, had_requests, &nodes_kept, stop_signals);
        if (had_requests)
            sweeps_left = SWEEPS_AFTER_A_REQUEST;
        else if (sweeps_left > 0)
            sweeps_left--;
    }
}

static bool serve(struct fuse_session *session, struct qfs_server *server,
                  struct qfs_supervisor *supervisor, const struct qfs_session_options *options,
                  GError **error)
{
    struct qfs_pins_context context = {server->pin_space, options->pin_globs, server->engine,
                                       server->nodes,     server->ahead,      qfs_file_answer_open};

    server->pins = qfs_pins_new(&context, &supervisor->ledger, error);
    if (!server->pins)
        return false;
    /* A descriptor that nothing has taken up would keep a deleted file's disk space. */
    g_hash_table_remove_all(supervisor->ledger.records);

    struct qfs_loop *loop = qfs_loop_start(session, server->engine, error);

    if (loop) {
        options->detach(options->context);
        qfs_supervisor_tell(supervisor, QFS_PHASE_READY);
        sweep_until_stopped(server, loop, supervisor->stop_signals);
        qfs_pins_stop(server->pins);
        qfs_ahead_stop(server->ahead);
        qfs_loop_stop(loop);
    }
    qfs_pins_free(server->pins);
    return loop != NULL;
}

bool qfs_worker_run(struct fuse_session *session, struct qfs_server *server,
                    struct qfs_supervisor *supervisor, const struct qfs_session_options *options,
                    GError **error)
{
    struct qfs_engine_options engine_options = options->engine;

    /*
     * A card that has failed must not keep the mount down, nor must starting it hold up requests.
     */
    if (supervisor->restarts > 0 && engine_options.device == QFS_DEVICE_CUDA)
        engine_options.device = QFS_DEVICE_AUTO;
    qfs_quarantine_start(supervisor->restarts > 0);

    g_autoptr(qfs_engine) engine = qfs_engine_new(&engine_options, error);

    if (!engine)
        return false;
    server->engine = engine;
    server->restarts = supervisor->restarts;
    server->nodes = qfs_nodes_new(server->store, server->root, &supervisor->ledger);
    server->ahead =
        qfs_ahead_new(options->mount_point,
                      server->is_handed_over ? 0 : MIN(engine->threads, qfs_processors_count("")));
    server->races = qfs_races_new(server->nodes);
    server->snapshots = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

    bool served = serve(session, server, supervisor, options, error);

    g_hash_table_unref(server->snapshots);
    qfs_races_free(server->races);
    qfs_ahead_free(server->ahead);
    qfs_nodes_free(server->nodes);
    return served;
}
