#include "fs/fuse/loop.h"

#include "fs/fuse/handshake.h"
#include "fs/output/log.h"
#include "fs/supervisor/quarantine.h"
#include "fs/supervisor/supervisor.h"

#include <linux/fuse.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    OPCODE_STATX = 52,
};

struct thread {
    struct qfs_loop *loop;
    pthread_t thread;
    struct fuse_buf buffer;
    struct qfs_reader *reader;
};

struct qfs_loop {
    struct fuse_session *session;
    pthread_t owner;
    _Atomic bool had_requests;
    unsigned count;
    struct thread threads[];
};

static bool refuse(struct fuse_session *session, const struct fuse_in_header *request, int code)
{
    struct fuse_out_header reply = {sizeof reply, -code, request->unique};

    return write(fuse_session_fd(session), &reply, sizeof reply) == sizeof reply;
}

static void answer(struct fuse_session *session, const struct fuse_buf *buffer)
{
    const struct fuse_in_header *request = buffer->mem;

    /*
     * libfuse 3.18.0 to 3.18.2, if built without statx, never answers that request, and its caller
     * then cannot even be killed. Refused once, the kernel asks with GETATTR from then on.
     */
    if (request->opcode == OPCODE_STATX && refuse(session, request, ENOSYS))
        return;
    qfs_thread_request = request->unique & ~QFS_REQUEST_RESENT;
    qfs_thread_request_is_resent = request->unique & QFS_REQUEST_RESENT;
    if (qfs_quarantine_begin_task(qfs_thread_request, qfs_thread_request_is_resent))
        fuse_session_process_buf(session, buffer);
    else if (refuse(session, request, EIO))
        qfs_log("a request of kind %u has failed, as it kept killing the worker", request->opcode);
    qfs_quarantine_end_task();
}

/* A thread can be cancelled only while it waits. Returns false once the session has ended. */
static bool serve(struct fuse_session *session, struct fuse_buf *buffer)
{
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    int received = fuse_session_receive_buf(session, buffer);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);

    if (received > 0)
        answer(session, buffer);
    /* libfuse allocates the buffer at the first call, and the next may find the memory. */
    if (received == -ENOMEM)
        g_usleep(G_USEC_PER_SEC / 100);
    return received > 0 || received == -EINTR || received == -ENOMEM;
}

static void note_request(struct qfs_loop *loop)
{
    if (!loop->had_requests && !atomic_exchange(&loop->had_requests, true))
        pthread_kill(loop->owner, QFS_LOOP_WAKE_SIGNAL);
}

/*
 * This and serve() take the address of no local, as even atomic_exchange() does: GCC's
 * AddressSanitizer leaves the guards round it on a cancelled thread's stack, and then reports them.
 */
static void *work(void *pointer)
{
    struct thread *thread = pointer;

    qfs_thread_reader = thread->reader;
    while (serve(thread->loop->session, &thread->buffer))
        note_request(thread->loop);
    pthread_kill(thread->loop->owner, SIGTERM);
    return NULL;
}

struct qfs_loop *qfs_loop_start(struct fuse_session *session, struct qfs_engine *engine,
                                GError **error)
{
    struct qfs_loop *loop = g_malloc0(sizeof *loop + engine->threads * sizeof *loop->threads);

    sigset_t wake;

    sigemptyset(&wake);
    sigaddset(&wake, QFS_LOOP_WAKE_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &wake, NULL);
    loop->session = session;
    loop->owner = pthread_self();
    for (; loop->count < engine->threads; loop->count++) {
        struct thread *thread = &loop->threads[loop->count];

        thread->loop = loop;
        thread->reader = qfs_reader_new(engine, QFS_READ_MAX);

        int failure = pthread_create(&thread->thread, NULL, work, thread);

        if (failure) {
            qfs_reader_free(thread->reader);
            qfs_loop_stop(loop);
            return qfs_null(qfs_fail_as(error, failure, "cannot start %u threads; lower --threads",
                                        engine->threads));
        }
    }
    return loop;
}

bool qfs_loop_had_requests(struct qfs_loop *loop)
{
    return atomic_exchange(&loop->had_requests, false);
}

void qfs_loop_stop(struct qfs_loop *loop)
{
    for (unsigned i = 0; i < loop->count; i++)
        pthread_cancel(loop->threads[i].thread);
    for (unsigned i = 0; i < loop->count; i++) {
        pthread_join(loop->threads[i].thread, NULL);
        qfs_reader_free(loop->threads[i].reader);
        free(loop->threads[i].buffer.mem);
    }
    g_free(loop);
}
