#include "fs/fuse/answer.h"

#include "fs/output/log.h"
#include "fs/supervisor/quarantine.h"
#include "fs/supervisor/supervisor.h"

enum {
    OPCODE_STATX = 52,
};

static void process(struct fuse_session *session, const struct fuse_in_header *request)
{
    fuse_session_process_buf(session,
                             &(struct fuse_buf){.size = request->len, .mem = (void *)request});
}

void qfs_answer(struct fuse_session *session, const struct fuse_in_header *request)
{
    int connection = fuse_session_fd(session);

    /*
     * libfuse 3.18.0 to 3.18.2, if built without statx, never answers that request, and its caller
     * then cannot even be killed. Refused once, the kernel asks with GETATTR from then on.
     */
    if (request->opcode == OPCODE_STATX && qfs_request_refuse(connection, request, ENOSYS))
        return;
    qfs_thread_request = request->unique & ~QFS_REQUEST_RESENT;
    qfs_thread_request_is_resent = request->unique & QFS_REQUEST_RESENT;
    if (qfs_quarantine_begin_task(qfs_thread_request, qfs_thread_request_is_resent))
        process(session, request);
    else if (qfs_request_refuse(connection, request, EIO))
        qfs_log("a request of kind %u has failed, as it kept killing the worker", request->opcode);
    qfs_quarantine_end_task();
}

void qfs_answer_without_store(struct fuse_session *session, const struct fuse_in_header *request)
{
    qfs_thread_avoids_store = true;
    process(session, request);
    qfs_thread_avoids_store = false;
}
