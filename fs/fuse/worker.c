#include "fs/fuse/worker.h"

#include "fs/fuse/loop.h"
#include "fs/store/quarantine.h"

#include <malloc.h>

enum {
    SWEEPS_PER_NODE_SWEEP = 15,
};

static void sweep_until_stopped(struct qfs_server *server, const sigset_t *stop_signals)
{
    for (unsigned sweeps = 1; sigtimedwait(stop_signals, NULL, &(struct timespec){1}) < 0;
         sweeps++) {
        if (server->pins)
            qfs_pins_sweep(server->pins, server->nodes);
        if (sweeps % SWEEPS_PER_NODE_SWEEP == 0)
            qfs_nodes_sweep(server->nodes);
        qfs_catalog_sweep(server->tree->catalog);
        malloc_trim(0);
    }
}

static bool serve(struct fuse_session *session, struct qfs_server *server,
                  struct qfs_supervisor *supervisor, const struct qfs_session_options *options,
                  GError **error)
{
    if (server->pins && !qfs_pins_start(server->pins, server->engine, &supervisor->ledger, error))
        return false;

    struct qfs_loop *loop = qfs_loop_start(session, server->engine, error);

    if (loop) {
        options->detach(options->context);
        qfs_supervisor_tell(supervisor, QFS_STAGE_READY);
        sweep_until_stopped(server, supervisor->stop_signals);
        qfs_ahead_stop(server->ahead);
        qfs_loop_stop(loop);
    }
    if (server->pins)
        qfs_pins_stop(server->pins);
    return loop != NULL;
}

bool qfs_worker_run(struct fuse_session *session, struct qfs_server *server,
                    struct qfs_supervisor *supervisor, const struct qfs_session_options *options,
                    GError **error)
{
    struct qfs_engine_options engine_options = options->engine;

    /* A card that has failed must not keep the mount down, nor must starting it hold up requests.
     */
    if (supervisor->restarts > 0 && engine_options.device == QFS_DEVICE_CUDA)
        engine_options.device = QFS_DEVICE_AUTO;
    if (supervisor->restarts > 0)
        qfs_quarantine_be_wary();

    g_autoptr(qfs_engine) engine = qfs_engine_new(&engine_options, error);

    if (!engine)
        return false;
    server->engine = engine;
    server->restarts = supervisor->restarts;
    server->nodes = qfs_nodes_new(server->tree, server->root, &supervisor->ledger);
    server->ahead =
        qfs_ahead_new(options->mount_point,
                      server->is_handed_over ? 0 : MIN(engine->threads, g_get_num_processors()));
    server->snapshots = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

    bool served = serve(session, server, supervisor, options, error);

    g_hash_table_unref(server->snapshots);
    qfs_ahead_free(server->ahead);
    qfs_nodes_free(server->nodes);
    return served;
}
