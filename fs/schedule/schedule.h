/*
 * Which thread has which of the kernel's requests. A thread that the store keeps waiting is
 * *stuck*, and another takes its place. More requests for what it waits for go to a backlog, where
 * they cost no thread. A schedule starts no threads itself, and needs its caller's lock.
 */
#pragma once

#include "fs/schedule/backlog.h"

enum {
    QFS_SCHEDULE_LOOK_US = 200 * 1000,
};

/* A thread's part. It starts all zero, and only that thread changes `request`. */
struct qfs_slot {
    GList link;
    struct fuse_in_header *request; /* NULL while it listens for one */
    uint64_t subject;
    unsigned looks;
    bool is_answered;               /* by another thread */
    struct fuse_in_header *closing; /* unless NULL: a request to close the handle that it uses */
};

struct qfs_schedule {
    unsigned usual_threads;
    GQueue slots;
    unsigned busy, stuck;
    bool has_finished_any; /* since the last look */
    struct qfs_backlog backlog;
};

struct qfs_schedule qfs_schedule_make(unsigned usual_threads);
void qfs_schedule_clear(struct qfs_schedule *schedule);

/* A slot has no request when it comes or goes. */
void qfs_schedule_add(struct qfs_schedule *schedule, struct qfs_slot *slot);
void qfs_schedule_remove(struct qfs_schedule *schedule, struct qfs_slot *slot);

/* Gives the slot a copy of the request, unless that has to wait. */
void qfs_schedule_begin(struct qfs_schedule *schedule, struct qfs_slot *slot,
                        const struct fuse_in_header *request);

/* Ends the slot's request, and gives it one that has waited for that, if there is any. */
void qfs_schedule_finish(struct qfs_schedule *schedule, struct qfs_slot *slot);

/* Call it each QFS_SCHEDULE_LOOK_US while any is busy. Returns how many threads there should be. */
unsigned qfs_schedule_look(struct qfs_schedule *schedule);

/* Whether a thread that has no request can go. */
bool qfs_schedule_has_surplus(const struct qfs_schedule *schedule);

/* Copies of the requests that wait for the store, and of all that have no answer yet. */
GPtrArray *qfs_schedule_waiting(const struct qfs_schedule *schedule);
GPtrArray *qfs_schedule_unanswered(const struct qfs_schedule *schedule);

/*
 * Call it before answering such a copy. A thread that has the request carries on, and the kernel
 * will refuse its answer, which handlers expect.
 */
void qfs_schedule_withdraw(struct qfs_schedule *schedule, const struct fuse_in_header *request);
