/*
 * Sets aside a model that keeps killing the worker. A worker that follows a death at first does one
 * task at a time, and notes each in memory that outlives it. A task that is begun again and again
 * and never ended is the cause, and no other model is blamed with it.
 */
#pragma once

#include "codec/base/source.h"

enum {
    /* Tasks besides reads, which go by their request's number. */
    QFS_TASK_PARSE = 1,
    QFS_TASK_PIN = 3,
};

/* For the supervisor, before it forks. Without this call, nothing is ever set aside. */
bool qfs_quarantine_share(GError **error);

/* For a worker that follows a death, before it has threads. */
void qfs_quarantine_be_wary(void);

/* `model` is its first file. Fails if it is set aside; otherwise the task must be ended. */
bool qfs_quarantine_begin(const struct qfs_source *model, uint64_t task, GError **error);
void qfs_quarantine_end(void);

bool qfs_quarantine_holds(const struct qfs_source *model);
