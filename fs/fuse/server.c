#include "fs/fuse/server.h"

_Thread_local struct qfs_reader *qfs_thread_reader;
_Thread_local uint64_t qfs_thread_request;

struct qfs_entry *qfs_server_entry(fuse_req_t request, fuse_ino_t inode)
{
    struct qfs_server *server = fuse_req_userdata(request);
    struct qfs_entry *entry = qfs_nodes_get(server->nodes, inode);

    if (!entry)
        fuse_reply_err(request, ESTALE);
    return entry;
}

void qfs_server_reply_error(fuse_req_t request, const GError *error)
{
    fuse_reply_err(request, error->code == QFS_EINVALID ? EIO : error->code);
}
