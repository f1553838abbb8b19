#include "fs/fuse/loop.h"

#include "codec/base/scope.h"
#include "fs/fuse/answer.h"
#include "fs/fuse/handshake.h"
#include "fs/schedule/schedule.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Ends a thread's wait for a request. Cancelling it could strike just after it has got one. */
#define STOP_SIGNAL SIGUSR2

enum {
    /* A signal is lost on a thread that is only about to wait, so it is repeated. */
    STOP_AGAIN_US = 1000,
};

struct thread {
    struct qfs_slot slot; /* first, so that the schedule's slots are threads */
    struct qfs_loop *loop;
    pthread_t thread;
    struct fuse_buf buffer;
    struct qfs_reader *reader;
};

struct qfs_loop {
    struct fuse_session *session;
    struct qfs_engine *engine;
    const struct qfs_ledger *ledger;
    pthread_t owner, watcher;
    _Atomic bool had_requests;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    struct qfs_schedule schedule;
    GPtrArray *inherited; /* requests */
    bool is_watching, is_stopping;
};

static void mask_signal(int how, int number)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, number);
    pthread_sigmask(how, &signals, NULL);
}

static void interrupt_wait(int number)
{
}

/* Needs the lock. */
static void begin(struct thread *thread, const struct fuse_in_header *request)
{
    struct qfs_loop *loop = thread->loop;

    qfs_schedule_begin(&loop->schedule, &thread->slot, request);
    if (!loop->is_watching)
        pthread_cond_broadcast(&loop->changed);
    loop->is_watching = true;
}

/* Waits for a request, and may get none. Returns false once the session has ended. */
static bool receive(struct thread *thread)
{
    /* At any other time, the signal could interrupt a call to the store. */
    mask_signal(SIG_UNBLOCK, STOP_SIGNAL);
    int received = fuse_session_receive_buf(thread->loop->session, &thread->buffer);
    mask_signal(SIG_BLOCK, STOP_SIGNAL);

    /* libfuse allocates the buffer at the first call, and the next may find the memory. */
    if (received == -ENOMEM)
        g_usleep(G_USEC_PER_SEC / 100);
    if (received <= 0)
        return received == -EINTR || received == -ENOMEM;

    QFS_LOCK_SCOPE(&thread->loop->lock);

    begin(thread, thread->buffer.mem);
    return true;
}

static void thread_free(struct thread *thread)
{
    qfs_reader_free(thread->reader);
    free(thread->buffer.mem);
    g_free(thread);
}

/* Ends the thread's request, and may give it another. Frees it and returns false if it is to go. */
static bool carries_on(struct thread *thread, bool has_session)
{
    struct qfs_loop *loop = thread->loop;
    QFS_LOCK_SCOPE(&loop->lock);

    if (thread->slot.request)
        qfs_schedule_finish(&loop->schedule, &thread->slot);
    while (!thread->slot.request && loop->inherited->len > 0) {
        g_autofree struct fuse_in_header *request = g_ptr_array_steal_index(loop->inherited, 0);

        begin(thread, request);
    }

    /* One that has not listened yet has only just been called for. */
    bool is_surplus = thread->buffer.mem && qfs_schedule_has_surplus(&loop->schedule);

    if (thread->slot.request || (has_session && !loop->is_stopping && !is_surplus))
        return true;
    if (!has_session)
        pthread_kill(loop->owner, SIGTERM);
    qfs_schedule_remove(&loop->schedule, &thread->slot);
    thread_free(thread);
    if (loop->is_stopping)
        pthread_cond_broadcast(&loop->changed);
    return false;
}

static void *work(void *pointer)
{
    struct thread *thread = pointer;
    struct qfs_loop *loop = thread->loop;

    qfs_thread_reader = thread->reader;
    for (bool has_session = true; carries_on(thread, has_session);) {
        if (!thread->slot.request)
            has_session = receive(thread);
        if (!thread->slot.request)
            continue;
        qfs_answer(loop->session, thread->slot.request);
        if (!loop->had_requests && !atomic_exchange(&loop->had_requests, true))
            pthread_kill(loop->owner, QFS_LOOP_WAKE_SIGNAL);
    }
    return NULL;
}

/* Needs the lock. Returns an errno. */
static int grow(struct qfs_loop *loop, unsigned count)
{
    while (loop->schedule.slots.length < count) {
        struct thread *thread = g_new(struct thread, 1);

        *thread =
            (struct thread){.loop = loop, .reader = qfs_reader_new(loop->engine, QFS_READ_MAX)};

        int failure = pthread_create(&thread->thread, NULL, work, thread);

        if (failure) {
            thread_free(thread);
            return failure;
        }
        pthread_detach(thread->thread);
        qfs_schedule_add(&loop->schedule, &thread->slot);
    }
    return 0;
}

/* Replaces stuck threads. Returns copies of the requests that wait, or NULL when stopping. */
static GPtrArray *look(struct qfs_loop *loop)
{
    QFS_LOCK_SCOPE(&loop->lock);

    loop->is_watching = loop->schedule.busy > 0;
    while (!loop->is_watching && !loop->is_stopping)
        pthread_cond_wait(&loop->changed, &loop->lock);
    if (!loop->is_stopping)
        qfs_wait_at_most(&loop->changed, &loop->lock, QFS_SCHEDULE_LOOK_US);
    if (loop->is_stopping)
        return NULL;
    grow(loop, qfs_schedule_look(&loop->schedule));
    return qfs_schedule_waiting(&loop->schedule);
}

static void withdraw(struct qfs_loop *loop, const struct fuse_in_header *request)
{
    QFS_LOCK_SCOPE(&loop->lock);

    qfs_schedule_withdraw(&loop->schedule, request);
}

/*
 * A caller cannot die before its request is answered. The kernel's interrupts do not tell of that:
 * they come for harmless signals too, when an error would be a SIGBUS, and never for O_DIRECT.
 */
static void relieve(struct qfs_loop *loop, const GPtrArray *waiting)
{
    uint32_t caller = 0;
    bool is_dying = false;

    for (guint i = 0; i < waiting->len; i++) {
        const struct fuse_in_header *request = waiting->pdata[i];

        if (request->pid != caller) {
            caller = request->pid;
            is_dying = qfs_request_caller_is_dying(caller);
        }
        if (qfs_request_is_for_root_attributes(request)) {
            withdraw(loop, request);
            qfs_answer_without_store(loop->session, request);
        } else if (is_dying && !qfs_request_closed_handle(request)) {
            withdraw(loop, request);
            qfs_request_refuse(fuse_session_fd(loop->session), request, EINTR);
        }
    }
}

static void *watch(void *loop)
{
    for (GPtrArray *waiting; (waiting = look(loop)); g_ptr_array_unref(waiting))
        relieve(loop, waiting);
    return NULL;
}

static void inherit(void *pointer, void *unused, void *requests)
{
    const struct qfs_ledger_record *record = pointer;

    if (record->key.table == QFS_LEDGER_REQUEST)
        g_ptr_array_add(requests, qfs_request_copy(g_bytes_get_data(record->bytes, NULL)));
}

static void bequeath(void *pointer, void *ledger)
{
    const struct fuse_in_header *request = pointer;

    qfs_ledger_put(ledger, (struct qfs_ledger_key){QFS_LEDGER_REQUEST, 0, request->unique}, request,
                   request->len, -1);
}

static void loop_free(struct qfs_loop *loop)
{
    qfs_schedule_clear(&loop->schedule);
    g_ptr_array_unref(loop->inherited);
    g_free(loop);
}

struct qfs_loop *qfs_loop_start(struct fuse_session *session, struct qfs_server *server,
                                const struct qfs_ledger *ledger, GError **error)
{
    struct qfs_loop *loop = g_new(struct qfs_loop, 1);

    mask_signal(SIG_BLOCK, QFS_LOOP_WAKE_SIGNAL);
    mask_signal(SIG_BLOCK, STOP_SIGNAL);
    sigaction(STOP_SIGNAL, &(struct sigaction){.sa_handler = interrupt_wait}, NULL);
    *loop = (struct qfs_loop){session,
                              server->engine,
                              ledger,
                              pthread_self(),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .schedule = qfs_schedule_make(server->engine->threads),
                              .inherited = g_ptr_array_new_with_free_func(g_free)};
    g_hash_table_foreach(ledger->records, inherit, loop->inherited);

    int failure = pthread_create(&loop->watcher, NULL, watch, loop);

    if (failure) {
        loop_free(loop);
        return qfs_null(qfs_fail_as(error, failure, "cannot start a thread"));
    }
    pthread_mutex_lock(&loop->lock);
    server->loop = loop;
    failure = grow(loop, server->engine->threads);
    pthread_mutex_unlock(&loop->lock);
    if (!failure)
        return loop;
    server->is_stuck = !qfs_loop_stop(loop);
    return qfs_null(qfs_fail_as(error, failure, "cannot start %u threads; lower --threads",
                                server->engine->threads));
}

bool qfs_loop_had_requests(struct qfs_loop *loop)
{
    return atomic_exchange(&loop->had_requests, false);
}

unsigned qfs_loop_stuck_requests(struct qfs_loop *loop)
{
    QFS_LOCK_SCOPE(&loop->lock);

    return loop->schedule.stuck > 0 ? loop->schedule.stuck + loop->schedule.backlog.count : 0;
}

/* A thread that listens is waited for past the deadline, as it may just have got a request. */
static bool end_threads(struct qfs_loop *loop)
{
    gint64 deadline = g_get_monotonic_time() + QFS_STOP_PATIENCE_US;
    const struct qfs_schedule *schedule = &loop->schedule;
    QFS_LOCK_SCOPE(&loop->lock);

    while (schedule->slots.length > (g_get_monotonic_time() < deadline ? 0 : schedule->busy)) {
        for (const GList *link = schedule->slots.head; link; link = link->next)
            pthread_kill(((const struct thread *)link->data)->thread, STOP_SIGNAL);
        qfs_wait_at_most(&loop->changed, &loop->lock, STOP_AGAIN_US);
    }

    g_autoptr(GPtrArray) unanswered = qfs_schedule_unanswered(schedule);

    g_ptr_array_foreach(unanswered, bequeath, (void *)loop->ledger);
    g_ptr_array_foreach(loop->inherited, bequeath, (void *)loop->ledger);
    return schedule->slots.length == 0;
}

bool qfs_loop_stop(struct qfs_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    loop->is_stopping = true;
    pthread_cond_broadcast(&loop->changed);
    pthread_mutex_unlock(&loop->lock);
    pthread_join(loop->watcher, NULL);
    if (!end_threads(loop))
        return false;
    loop_free(loop);
    return true;
}
