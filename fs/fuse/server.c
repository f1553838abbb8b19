#include "fs/fuse/server.h"

_Thread_local struct qfs_reader *qfs_thread_reader;
_Thread_local uint64_t qfs_thread_request;
_Thread_local bool qfs_thread_request_is_resent;
_Thread_local bool qfs_thread_avoids_store;

struct qfs_entry *qfs_server_entry(fuse_req_t request, fuse_ino_t node)
{
    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(GError) error = NULL;
    struct qfs_entry *entry = qfs_nodes_get(server->nodes, qfs_node_inode(node), &error);

    if (!entry)
        qfs_server_reply_error(request, error);
    return entry;
}

static void stop_running_ahead(void *ahead, const struct qfs_entry *view)
{
    qfs_ahead_leave(ahead, view);
}

void qfs_server_close(struct qfs_server *server, uint64_t inode, uint64_t handle)
{
    qfs_nodes_close(server->nodes, inode, handle,
                    &(struct qfs_nodes_watcher){stop_running_ahead, server->ahead});
}

void qfs_server_reply_error(fuse_req_t request, const GError *error)
{
    struct qfs_server *server = fuse_req_userdata(request);

    if (error->code == ESTALE)
        qfs_races_note_retry(server->races, fuse_req_ctx(request)->pid, NULL);
    /* ENOTCONN is a store's, and would have this mount taken for dead. */
    fuse_reply_err(request,
                   error->code == QFS_EINVALID || error->code == ENOTCONN ? EIO : error->code);
}
