#include "fs/schedule/schedule.h"

enum {
    LOOKS_UNTIL_STUCK = 3,
    /* With so many stuck on a subject, its next request would surely be stuck too. */
    STUCK_PER_SUBJECT = 4,
    EXTRA_THREADS_MAX = 512,
    /* In the backlog: requests that wait only because there can be no more threads. */
    ANY_SUBJECT = 0,
};

struct qfs_schedule qfs_schedule_make(unsigned usual_threads)
{
    return (struct qfs_schedule){usual_threads, .backlog = qfs_backlog_make()};
}

void qfs_schedule_clear(struct qfs_schedule *schedule)
{
    qfs_backlog_clear(&schedule->backlog);
}

void qfs_schedule_add(struct qfs_schedule *schedule, struct qfs_slot *slot)
{
    slot->link.data = slot;
    g_queue_push_tail_link(&schedule->slots, &slot->link);
}

void qfs_schedule_remove(struct qfs_schedule *schedule, struct qfs_slot *slot)
{
    g_queue_unlink(&schedule->slots, &slot->link);
}

static bool is_stuck(const struct qfs_slot *slot)
{
    return slot->looks >= LOOKS_UNTIL_STUCK;
}

static unsigned threads_max(const struct qfs_schedule *schedule)
{
    return schedule->usual_threads + EXTRA_THREADS_MAX;
}

/* Takes over `request`, which may be NULL. */
static void assign(struct qfs_schedule *schedule, struct qfs_slot *slot,
                   struct fuse_in_header *request, uint64_t subject)
{
    schedule->stuck -= is_stuck(slot);
    schedule->busy -= slot->request != NULL;
    schedule->busy += request != NULL;
    g_free(slot->request);
    *slot = (struct qfs_slot){slot->link, request, subject};
}

/* No subject gets more threads than it would have if none were stuck. */
static bool has_its_share(const struct qfs_schedule *schedule, uint64_t subject)
{
    unsigned busy = 0;
    unsigned stuck = 0;

    if (schedule->slots.length <= schedule->usual_threads)
        return false;
    for (const GList *link = schedule->slots.head; link; link = link->next) {
        const struct qfs_slot *slot = link->data;

        busy += slot->subject == subject;
        stuck += slot->subject == subject && is_stuck(slot);
    }
    return busy >= schedule->usual_threads || stuck >= STUCK_PER_SUBJECT;
}

/*
 * The kernel closes a handle once its reads are answered, but a thread whose read was answered for
 * it still uses the files. Returns true if such a thread, other than `self`, has taken the request.
 */
static bool postpone_closing(const struct qfs_schedule *schedule, const struct qfs_slot *self,
                             const struct fuse_in_header *request)
{
    uint64_t handle = qfs_request_closed_handle(request);

    for (const GList *link = handle ? schedule->slots.head : NULL; link; link = link->next) {
        struct qfs_slot *user = link->data;

        if (user != self && user->is_answered && qfs_request_used_handle(user->request) == handle) {
            user->closing = qfs_request_copy(request);
            return true;
        }
    }
    return false;
}

/* The last thread is kept for requests without a subject, such as that of `qfs status`. */
void qfs_schedule_begin(struct qfs_schedule *schedule, struct qfs_slot *slot,
                        const struct fuse_in_header *request)
{
    uint64_t subject = qfs_request_subject(request);

    if (postpone_closing(schedule, slot, request))
        return;
    if (subject && has_its_share(schedule, subject))
        qfs_backlog_add(&schedule->backlog, subject, request);
    else if (subject && schedule->busy + 1 >= threads_max(schedule))
        qfs_backlog_add(&schedule->backlog, ANY_SUBJECT, request);
    else
        assign(schedule, slot, qfs_request_copy(request), subject);
}

void qfs_schedule_finish(struct qfs_schedule *schedule, struct qfs_slot *slot)
{
    g_autofree struct fuse_in_header *closing = g_steal_pointer(&slot->closing);
    uint64_t subject = slot->subject;

    if (closing && !postpone_closing(schedule, slot, closing))
        qfs_backlog_add(&schedule->backlog, subject, closing);

    struct fuse_in_header *next = subject ? qfs_backlog_take(&schedule->backlog, subject) : NULL;

    if (subject && !next) {
        next = qfs_backlog_take(&schedule->backlog, ANY_SUBJECT);
        subject = next ? qfs_request_subject(next) : 0;
    }
    assign(schedule, slot, next, subject);
    schedule->has_finished_any = true;
}

unsigned qfs_schedule_look(struct qfs_schedule *schedule)
{
    for (const GList *link = schedule->slots.head; link; link = link->next) {
        struct qfs_slot *slot = link->data;

        if (slot->request && !is_stuck(slot)) {
            slot->looks++;
            schedule->stuck += is_stuck(slot);
        }
    }

    /* Then more requests are likely to stick, and others wait in the kernel's queue behind them. */
    bool is_jammed = schedule->stuck > 0 && schedule->busy == schedule->slots.length &&
                     !schedule->has_finished_any;

    schedule->has_finished_any = false;
    return MIN(is_jammed ? 2 * schedule->busy : schedule->usual_threads + schedule->stuck,
               threads_max(schedule));
}

bool qfs_schedule_has_surplus(const struct qfs_schedule *schedule)
{
    unsigned threads = schedule->slots.length;

    return threads - schedule->stuck > schedule->usual_threads && threads - schedule->busy > 1;
}

static GPtrArray *copy_requests(const struct qfs_schedule *schedule, bool wants_all)
{
    GPtrArray *copies = g_ptr_array_new_with_free_func(g_free);

    for (const GList *link = schedule->slots.head; link; link = link->next) {
        const struct qfs_slot *slot = link->data;

        if (slot->request && !slot->is_answered && (wants_all || (is_stuck(slot) && slot->subject)))
            g_ptr_array_add(copies, qfs_request_copy(slot->request));
        if (slot->closing && wants_all)
            g_ptr_array_add(copies, qfs_request_copy(slot->closing));
    }
    qfs_backlog_copy(&schedule->backlog, copies);
    return copies;
}

GPtrArray *qfs_schedule_waiting(const struct qfs_schedule *schedule)
{
    return copy_requests(schedule, false);
}

GPtrArray *qfs_schedule_unanswered(const struct qfs_schedule *schedule)
{
    return copy_requests(schedule, true);
}

void qfs_schedule_withdraw(struct qfs_schedule *schedule, const struct fuse_in_header *request)
{
    qfs_backlog_remove(&schedule->backlog, qfs_request_subject(request), request);
    qfs_backlog_remove(&schedule->backlog, ANY_SUBJECT, request);
    for (const GList *link = schedule->slots.head; link; link = link->next) {
        struct qfs_slot *slot = link->data;

        slot->is_answered |= slot->request && slot->request->unique == request->unique;
    }
}
