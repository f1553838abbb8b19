/* A progress bar on standard error, if that is a terminal. One thread at a time may use it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct qfs_progress {
    uint64_t total;
    gint64 started_at, drawn_at;
    bool visible;
};

struct qfs_progress qfs_progress_begin(uint64_t total_bytes);
void qfs_progress_update(struct qfs_progress *progress, uint64_t done_bytes);

/* Draws the bar a last time, and ends its line. */
void qfs_progress_end(struct qfs_progress *progress, uint64_t done_bytes);
