#include "fs/supervisor/supervisor.h"

#include "codec/base/scope.h"
#include "fs/output/log.h"
#include "fs/supervisor/handover.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* The kernel sets this bit in the number of a request to interrupt it. */
#define INTERRUPT_BIT UINT64_C(1)

enum {
    NOTIFY_RESEND = 7,
    /* Workers in a row that may end before they serve. With the pauses, they take half a minute. */
    FALSE_STARTS_MAX = 25,
    PAUSE_STEP_US = 100 * 1000,
    /* Each worker in a row that serves for less than this makes the next wait a little longer. */
    SHORT_LIFE_US = 10 * G_USEC_PER_SEC,
    SHORT_LIFE_PAUSE_STEP_US = 2 * 1000,
    SHORT_LIVES_COUNTED = 500,
    STOP_PATIENCE_MS = 10 * 1000,
    /* A store that hangs can keep a thread of a worker, killed or not, for ever. */
    EXIT_PATIENCE_US = 3 * G_USEC_PER_SEC,
    EXIT_PAUSE_US = 1000,
    HEIR_PATIENCE_SECONDS = 10,
    LISTEN_AGAIN_MS = 1000,
};

struct watch {
    struct qfs_supervisor *supervisor;
    int signals;
    pid_t worker; /* 0 once it has been reaped */
    bool has_served, stopping;
    struct qfs_ledger heir; /* the talk with one */
    bool is_yielding;       /* the worker has been told to stop for it */
};

static struct qfs_ledger_key phase_key(enum qfs_phase phase)
{
    return (struct qfs_ledger_key){QFS_LEDGER_PHASE, 0, phase};
}

bool qfs_supervisor_tell(const struct qfs_supervisor *supervisor, enum qfs_phase phase)
{
    return qfs_ledger_put(&supervisor->ledger, phase_key(phase), NULL, 0, -1);
}

static bool has_reached(const struct watch *watch, enum qfs_phase phase)
{
    return qfs_ledger_find(&watch->supervisor->ledger, phase_key(phase)) != NULL;
}

static bool has_ended(pid_t worker, int options)
{
    int status;
    pid_t ended = waitpid(worker, &status, options);

    if (ended > 0 && WIFSIGNALED(status))
        qfs_log("worker %d has died: %s", worker, g_strsignal(WTERMSIG(status)));
    return ended != 0;
}

static void reap_ended(struct watch *watch)
{
    GArray *workers = watch->supervisor->workers;

    for (guint i = workers->len; i-- > 0;) {
        pid_t worker = g_array_index(workers, pid_t, i);

        if (!has_ended(worker, WNOHANG))
            continue;
        g_array_remove_index(workers, i);
        watch->worker = worker == watch->worker ? 0 : watch->worker;
    }
}

static void signal_worker(const struct watch *watch, int number)
{
    if (watch->worker > 0)
        kill(watch->worker, number);
}

static void take_signals(struct watch *watch)
{
    struct signalfd_siginfo signal;

    while (read(watch->signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo != SIGCHLD) {
            watch->stopping = true;
            signal_worker(watch, SIGTERM);
        }
    }
    reap_ended(watch);
}

static void hear_heir(struct watch *watch)
{
    struct qfs_supervisor *supervisor = watch->supervisor;
    bool is_there = watch->heir.socket >= 0 && qfs_ledger_receive(&watch->heir);
    g_autoptr(qfs_ledger_record) rehearse = qfs_handover_take(&watch->heir, QFS_HANDOVER_REHEARSE);
    g_autoptr(qfs_ledger_record) yield = qfs_handover_take(&watch->heir, QFS_HANDOVER_YIELD);

    if (!is_there || (rehearse && !qfs_handover_send(&watch->heir, supervisor->terms,
                                                     &supervisor->ledger, -1))) {
        qfs_ledger_reset(&watch->heir);
    } else if (yield) {
        watch->is_yielding = true;
        signal_worker(watch, SIGTERM);
    }
}

/* Returns false if the worker has had its time to stop. An heir waits until there is one to stop.
 */
static bool await_events(struct watch *watch)
{
    struct qfs_supervisor *supervisor = watch->supervisor;
    bool is_ending = watch->stopping || watch->is_yielding;
    bool hears = !is_ending && has_reached(watch, QFS_PHASE_READY);

    if (supervisor->listener < 0 && hears)
        supervisor->listener = qfs_handover_listen(supervisor->address, NULL);

    struct pollfd events[] = {{hears ? watch->heir.socket : -1, POLLIN},
                              {hears ? supervisor->listener : -1, POLLIN},
                              {supervisor->ledger.socket, POLLIN},
                              {watch->signals, POLLIN}};
    int patience = supervisor->listener < 0 ? LISTEN_AGAIN_MS : -1;
    int count = poll(events, G_N_ELEMENTS(events), is_ending ? STOP_PATIENCE_MS : patience);

    if (events[0].revents)
        hear_heir(watch);
    else if (events[1].revents)
        qfs_handover_accept(&watch->heir, supervisor->listener, &supervisor->heir);
    return count != 0 || !is_ending;
}

/*
 * A death shows as the end of the ledger's socket. The process itself may linger: a thread of it
 * that reads the mount cannot die until the next worker has answered.
 */
static void await_end(struct watch *watch)
{
    struct qfs_supervisor *supervisor = watch->supervisor;

    for (bool lives = true; lives && !(watch->is_yielding && has_reached(watch, QFS_PHASE_DONE));) {
        if (!await_events(watch))
            signal_worker(watch, SIGKILL);
        take_signals(watch);
        lives = qfs_ledger_receive(&supervisor->ledger);
        if (!watch->has_served && has_reached(watch, QFS_PHASE_READY)) {
            watch->has_served = true;
            supervisor->ready(supervisor->context);
        }
    }
}

static gboolean is_request(void *record, void *unused, void *context)
{
    return ((const struct qfs_ledger_record *)record)->key.table == QFS_LEDGER_REQUEST;
}

static bool start_worker(struct watch *watch, GError **error)
{
    struct qfs_supervisor *supervisor = watch->supervisor;
    const struct qfs_ledger_key phases[] = {phase_key(QFS_PHASE_READY), phase_key(QFS_PHASE_DONE),
                                            phase_key(QFS_PHASE_STUCK)};
    int ends[2];

    for (size_t i = 0; i < G_N_ELEMENTS(phases); i++)
        g_hash_table_remove(supervisor->ledger.records, &phases[i]);
    qfs_fd_clear(&supervisor->ledger.socket);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return qfs_fail_errno(error, "cannot start a worker");
    watch->worker = fork();
    if (watch->worker > 0) {
        g_array_append_val(supervisor->workers, watch->worker);
        g_hash_table_foreach_remove(supervisor->ledger.records, is_request, NULL);
    }
    supervisor->is_worker = watch->worker == 0;
    supervisor->ledger.socket = ends[supervisor->is_worker];
    qfs_fd_clear(&ends[!supervisor->is_worker]);
    return watch->worker >= 0 || qfs_fail_errno(error, "cannot start a worker");
}

/* A reply to a request's interrupt changes nothing, and fails unless the request is waiting. */
static bool is_waiting(int connection, uint64_t request)
{
    struct fuse_out_header probe = {sizeof probe, 0, request | INTERRUPT_BIT};

    return write(connection, &probe, sizeof probe) == sizeof probe;
}

static gboolean is_unanswered(void *pointer, void *unused, void *context)
{
    const struct qfs_ledger_record *record = pointer;
    const struct qfs_supervisor *supervisor = context;

    return record->request != 0 &&
           (is_waiting(supervisor->connection, record->request) ||
            is_waiting(supervisor->connection, record->request | QFS_REQUEST_RESENT));
}

/*
 * The kernel may never repeat their requests: it silently drops those whose callers are killed, as
 * the dead worker's own threads are.
 */
static void drop_unanswered_grants(struct qfs_supervisor *supervisor)
{
    g_hash_table_foreach_remove(supervisor->ledger.records, is_unanswered, supervisor);
}

/* Otherwise whoever made a request that the dead worker had taken would wait for ever. */
static bool resend_requests(int connection, GError **error)
{
    struct fuse_out_header notice = {sizeof notice, NOTIFY_RESEND, 0};

    return write(connection, &notice, sizeof notice) == sizeof notice || errno == ENODEV ||
           qfs_fail_errno(error, "the worker has died, and the mount ends with it: only Linux 6.9 "
                                 "and later can repeat its requests");
}

/* The listener closes first, as the heir is about to take its address. */
static bool hand_over(struct watch *watch)
{
    struct qfs_supervisor *supervisor = watch->supervisor;
    g_autoptr(qfs_ledger_record) accept =
        qfs_handover_send(&watch->heir, supervisor->terms, &supervisor->ledger,
                          supervisor->connection)
            ? qfs_handover_await(&watch->heir, QFS_HANDOVER_ACCEPT, HEIR_PATIENCE_SECONDS)
            : NULL;

    if (accept)
        qfs_fd_clear(&supervisor->listener);
    supervisor->has_handed_over = accept && qfs_handover_say(&watch->heir, QFS_HANDOVER_COMMIT);
    qfs_log(supervisor->has_handed_over
                ? "a new qfs has taken the mount over"
                : "a new qfs has not taken the mount over, so this one carries on");
    qfs_ledger_reset(&watch->heir);
    watch->is_yielding = false;
    return supervisor->has_handed_over;
}

static gboolean is_settled_request(void *pointer, void *unused, void *supervisor)
{
    const struct qfs_ledger_record *record = pointer;

    return record->key.table == QFS_LEDGER_REQUEST &&
           !is_waiting(((const struct qfs_supervisor *)supervisor)->connection, record->key.item);
}

/*
 * Leaves no request with the worker that has gone. One that stopped in order has put its own in the
 * ledger, where they stay unless the kernel repeats them, or they were answered after all.
 */
static bool release_requests(struct qfs_supervisor *supervisor, bool has_stopped, GError **error)
{
    drop_unanswered_grants(supervisor);

    bool are_resent = resend_requests(supervisor->connection, has_stopped ? NULL : error);

    g_hash_table_foreach_remove(supervisor->ledger.records, is_settled_request, supervisor);
    return are_resent || has_stopped;
}

static bool supervise(struct watch *watch, GError **error)
{
    struct qfs_supervisor *supervisor = watch->supervisor;
    gulong short_lives = 0;

    for (gulong false_starts = 0; false_starts < FALSE_STARTS_MAX;) {
        g_autoptr(GError) failure = NULL;

        g_usleep(false_starts * PAUSE_STEP_US + short_lives * SHORT_LIFE_PAUSE_STEP_US);

        gint64 started = g_get_monotonic_time();

        if (!start_worker(watch, &failure))
            qfs_log("%s", failure->message);
        else if (supervisor->is_worker)
            return true;
        else
            await_end(watch);

        bool has_stopped =
            has_reached(watch, QFS_PHASE_DONE) || has_reached(watch, QFS_PHASE_STUCK);

        if (watch->stopping || (has_stopped && !watch->is_yielding))
            return true;
        if (!(watch->has_served || supervisor->is_heir) ||
            !release_requests(supervisor, has_stopped, error))
            return false;
        if (watch->is_yielding && hand_over(watch))
            return true;
        supervisor->restarts += !has_stopped;
        false_starts = has_reached(watch, QFS_PHASE_READY) ? 0 : false_starts + 1;
        short_lives = g_get_monotonic_time() - started < SHORT_LIFE_US
                          ? MIN(short_lives + 1, SHORT_LIVES_COUNTED)
                          : 0;
    }
    return qfs_fail(error, "no new worker will start, so the mount ends");
}

struct qfs_supervisor qfs_supervisor_make(const sigset_t *stop_signals,
                                          void (*ready)(void *context), void *context)
{
    return (struct qfs_supervisor){.connection = -1,
                                   .stop_signals = stop_signals,
                                   .ready = ready,
                                   .context = context,
                                   .listener = -1,
                                   .ledger = qfs_ledger_make(),
                                   .workers = g_array_new(FALSE, FALSE, sizeof(pid_t))};
}

bool qfs_supervisor_run(struct qfs_supervisor *supervisor, GError **error)
{
    sigset_t awaited = *supervisor->stop_signals;

    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, NULL);

    qfs_autoclose int signals = signalfd(-1, &awaited, SFD_NONBLOCK | SFD_CLOEXEC);
    struct watch watch = {supervisor, signals, .heir = qfs_ledger_make()};
    bool ok = (signals >= 0 || qfs_fail_errno(error, "cannot wait for signals")) &&
              supervise(&watch, error);

    qfs_ledger_clear(&watch.heir);
    qfs_fd_clear(&supervisor->listener);
    return ok;
}

void qfs_supervisor_finish(struct qfs_supervisor *supervisor)
{
    gint64 deadline = g_get_monotonic_time() + EXIT_PATIENCE_US;

    qfs_ledger_clear(&supervisor->ledger);
    g_clear_pointer(&supervisor->terms, g_bytes_unref);
    qfs_fd_clear(&supervisor->listener);
    for (guint i = 0; !supervisor->is_worker && i < supervisor->workers->len; i++) {
        pid_t worker = g_array_index(supervisor->workers, pid_t, i);

        while (!has_ended(worker, WNOHANG) && g_get_monotonic_time() < deadline)
            g_usleep(EXIT_PAUSE_US);
    }
    g_array_unref(supervisor->workers);
}
