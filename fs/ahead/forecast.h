/*
 * Decides, from the reads that reach the daemon, which parts of a view to bring in ahead of them.
 * It does no I/O, and needs its caller's lock.
 *
 * Loaders do not read front to back. They touch the start of every tensor and then take the bulk in
 * execution order, on several threads. So there are two kinds of evidence:
 *
 *   - Adjacent reads make a *stream*, which earns a lead in proportion to what it has read.
 *   - Interest in several tensors announces a whole load. If the view fits in memory all of it is
 *     brought in, starting from wherever readers last had to wait.
 *
 * Reads that hit the page cache never reach the daemon. To learn how far a stream's reader has got,
 * a page is left out now and then as a tripwire.
 */
#pragma once

#include "codec/view/view.h"

enum {
    QFS_AHEAD_CHUNK = 2 << 20,
    /* The most that the kernel itself reads ahead at a time. */
    QFS_KERNEL_WINDOW = 1 << 20,
};

struct qfs_forecast;

/* `room` is the most memory that unread pages may take. `view` must outlive the forecast. */
struct qfs_forecast *qfs_forecast_new(const struct qfs_view *view, uint64_t room);
void qfs_forecast_free(struct qfs_forecast *forecast);

/* Whether a read says anything of its reader. Those at the header do not. */
bool qfs_forecast_is_evidence(const struct qfs_view *view, struct qfs_range read);

/*
 * Notes such a read, which missed the page cache. Returns true if there may be something new to do.
 */
bool qfs_forecast_note(struct qfs_forecast *forecast, struct qfs_range read);

/* Takes the most urgent range, of at most a chunk. Returns false if there is none for now. */
bool qfs_forecast_take(struct qfs_forecast *forecast, struct qfs_range *range);
