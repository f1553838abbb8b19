/*
 * Fills the page cache ahead of a mount's readers. Allocating a page costs more than decoding it,
 * and the kernel does that on the thread that asks: so threads of the daemon ask first, through
 * their own mount. Thread-safe.
 */
#pragma once

#include "fs/ahead/forecast.h"
#include "fs/tree/entry.h"

struct qfs_ahead;

struct qfs_ahead *qfs_ahead_new(const char *mount_point, unsigned threads);

/* Call it while requests are still being served. If a thread is stuck: false, and do not free. */
bool qfs_ahead_stop(struct qfs_ahead *ahead);
void qfs_ahead_free(struct qfs_ahead *ahead);

/* A reader's read has missed the page cache. */
void qfs_ahead_note(struct qfs_ahead *ahead, struct qfs_entry *view, struct qfs_range read);

/* The last reader is about to close a view, so nothing more is brought in. */
void qfs_ahead_leave(struct qfs_ahead *ahead, const struct qfs_entry *view);

/* How much of a view is in the page cache, or 0 if that cannot be told. It makes requests. */
uint64_t qfs_ahead_cached_size(struct qfs_ahead *ahead, const struct qfs_entry *view);

unsigned qfs_ahead_busy_threads(struct qfs_ahead *ahead);
