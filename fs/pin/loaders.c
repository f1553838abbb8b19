#include "fs/pin/loaders.h"

#include <inttypes.h>
#include <string.h>

enum {
    BETWEEN_OPENS_MAX_US = 30 * G_USEC_PER_SEC,
    /* Threads that cannot be told apart count as one, but only for a moment. */
    BETWEEN_UNSEEN_OPENS_MAX_US = G_USEC_PER_SEC,
    /* The kernel does not wait for a release, so the next open may overtake it. */
    RELEASE_DELAY_MS = 20,
};

uint64_t qfs_loaders_note(struct qfs_loaders *loaders, struct qfs_nodes *nodes,
                          const struct qfs_open *open)
{
    struct qfs_recent_open now = {qfs_node_inode(open->node), open->handle, open->thread,
                                  g_get_monotonic_time()};
    gint64 since = now.time - (now.thread ? BETWEEN_OPENS_MAX_US : BETWEEN_UNSEEN_OPENS_MAX_US);
    uint64_t first_handle = 0;

    if (open->is_pull)
        return 0;
    for (size_t i = 0; i < QFS_RECENT_OPENS && !first_handle; i++) {
        const struct qfs_recent_open *past = &loaders->recent[i];

        if (past->inode == now.inode && past->thread == now.thread && past->time >= since &&
            qfs_nodes_has_handle(nodes, past->inode, past->handle))
            first_handle = past->handle;
    }
    loaders->recent[loaders->count++ % QFS_RECENT_OPENS] = now;
    return first_handle;
}

bool qfs_loaders_confirm(struct qfs_nodes *nodes, const struct qfs_open *open,
                         uint64_t first_handle)
{
    uint64_t inode = qfs_node_inode(open->node);
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", open->thread);
    g_autofree char *column = g_strdup_printf(" %" PRIu64 " ", inode);
    g_autofree char *mappings = NULL;

    if (g_file_get_contents(path, &mappings, NULL, NULL))
        return strstr(mappings, column) != NULL;
    /* In a container, qfs may not look at other processes. A first handle that stays must do. */
    for (int i = 0; i < RELEASE_DELAY_MS && qfs_nodes_has_handle(nodes, inode, first_handle); i++)
        g_usleep(1000);
    return qfs_nodes_has_handle(nodes, inode, first_handle);
}
