#include "fs/fuse/sweeper.h"

#include "codec/base/scope.h"
#include "fs/supervisor/quarantine.h"

#include <malloc.h>

enum {
    NODES_BEFORE_PRUNING = 256,
};

/*
 * The kernel remembers a deleted name until it is asked for again or memory runs short. Nodes are
 * checked against the store whenever their number has doubled, which costs little for each.
 */
static void prune_nodes(struct qfs_sweeper *sweeper)
{
    struct qfs_nodes *nodes = sweeper->server->nodes;
    g_autoptr(GArray) numbers =
        qfs_nodes_numbers(nodes, 2 * sweeper->nodes_kept + NODES_BEFORE_PRUNING);

    if (numbers->len > 0)
        sweeper->nodes_kept = 0;
    for (guint i = 0; i < numbers->len && !sweeper->is_stopping; i++)
        sweeper->nodes_kept += !qfs_nodes_prune(nodes, g_array_index(numbers, uint64_t, i));
}

static void *sweep_with_store(void *pointer)
{
    struct qfs_sweeper *sweeper = pointer;

    qfs_races_sweep(sweeper->server->races);
    if (sweeper->prunes)
        prune_nodes(sweeper);
    if (qfs_catalog_sweep(sweeper->server->store->catalog) || sweeper->trims)
        malloc_trim(0);
    return NULL;
}

bool qfs_sweeper_sweep(struct qfs_sweeper *sweeper, bool had_requests)
{
    bool is_slow = ++sweeper->sweeps % QFS_SWEEPS_PER_SLOW_SWEEP == 0;

    if (is_slow) {
        qfs_nodes_sweep(sweeper->server->nodes);
        qfs_engine_sweep(sweeper->server->engine);
    }
    sweeper->had_requests |= had_requests;
    if (sweeper->has_thread && pthread_tryjoin_np(sweeper->thread, NULL) != 0)
        return false;
    /* Pruning parses models that nobody has asked for. */
    sweeper->prunes = sweeper->had_requests && !qfs_quarantine_is_wary();
    sweeper->trims = sweeper->had_requests || is_slow;
    sweeper->has_thread = pthread_create(&sweeper->thread, NULL, sweep_with_store, sweeper) == 0;
    sweeper->had_requests &= !(sweeper->has_thread && sweeper->prunes);
    return sweeper->has_thread;
}

bool qfs_sweeper_stop(struct qfs_sweeper *sweeper)
{
    sweeper->is_stopping = true;
    return !sweeper->has_thread || qfs_join_unless_stuck(sweeper->thread);
}
