#include "fs/fuse/worker.h"

#include "fs/fuse/loop.h"
#include "fs/fuse/sweeper.h"
#include "fs/memory/processors.h"
#include "fs/supervisor/quarantine.h"
#include "fs/tree/races.h"

#include <malloc.h>

enum {
    /* Enough for every cache to have been seen idle, and emptied. */
    SWEEPS_AFTER_A_REQUEST = 3 * QFS_SWEEPS_PER_SLOW_SWEEP + 1,
    IDLE_SECONDS = 600,
};

/* Sweeps each second while there is anything to let go of, and then sleeps until a request comes.
 */
static void sweep_until_stopped(struct qfs_sweeper *sweeper, struct qfs_loop *loop,
                                const sigset_t *stop_signals)
{
    sigset_t awaited = *stop_signals;
    unsigned sweeps_left = 0;

    sigaddset(&awaited, QFS_LOOP_WAKE_SIGNAL);
    for (;;) {
        int received = sweeps_left > 0
                           ? sigtimedwait(stop_signals, NULL, &(struct timespec){1})
                           : sigtimedwait(&awaited, NULL, &(struct timespec){IDLE_SECONDS});

        if (received > 0 && received != QFS_LOOP_WAKE_SIGNAL)
            return;

        bool had_requests = qfs_loop_had_requests(loop);

        if (!qfs_sweeper_sweep(sweeper, had_requests) || had_requests)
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

    struct qfs_loop *loop = qfs_loop_start(session, server, &supervisor->ledger, error);

    /* A descriptor that nothing has taken up would keep a deleted file's disk space. */
    g_hash_table_remove_all(supervisor->ledger.records);
    if (loop) {
        /* A sweep that is stuck outlives this call. */
        static struct qfs_sweeper sweeper;

        options->detach(options->context);
        qfs_supervisor_tell(supervisor, QFS_PHASE_READY);
        sweeper = (struct qfs_sweeper){server};
        sweep_until_stopped(&sweeper, loop, supervisor->stop_signals);
        server->is_stuck |= !qfs_sweeper_stop(&sweeper);
        server->is_stuck |= !qfs_pins_stop(server->pins);
        server->is_stuck |= !qfs_ahead_stop(server->ahead);
        server->is_stuck |= !qfs_loop_stop(loop);
    }
    if (!server->is_stuck)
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
    /* Other threads mostly sleep. An arena for each would take 64 MiB of address space. */
    mallopt(M_ARENA_MAX, (int)engine->threads);
    server->engine = engine;
    server->restarts = supervisor->restarts;
    server->nodes = qfs_nodes_new(server->store, server->root, &supervisor->ledger);
    server->ahead =
        qfs_ahead_new(options->mount_point,
                      server->is_handed_over ? 0 : MIN(engine->threads, qfs_processors_count("")));
    server->races = qfs_races_new(server->nodes);
    server->snapshots = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

    bool served = serve(session, server, supervisor, options, error);

    if (server->is_stuck) {
        server->engine = g_steal_pointer(&engine);
        return served;
    }
    g_hash_table_unref(server->snapshots);
    qfs_races_free(server->races);
    qfs_ahead_free(server->ahead);
    qfs_nodes_free(server->nodes);
    return served;
}
