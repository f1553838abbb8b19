#include "fs/output/progress.h"

#include <stdio.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 30,
    REDRAW_US = 100 * 1000,
};

struct qfs_progress qfs_progress_begin(uint64_t total_bytes)
{
    return (struct qfs_progress){total_bytes, g_get_monotonic_time(), 0, isatty(STDERR_FILENO)};
}

static void draw(struct qfs_progress *progress, uint64_t done)
{
    progress->drawn_at = g_get_monotonic_time();

    double share = progress->total ? (double)done / (double)progress->total : 1;
    double seconds = (double)MAX(progress->drawn_at - progress->started_at, 1) / G_USEC_PER_SEC;
    g_autofree char *bar = g_strnfill((gsize)(share * BAR_WIDTH), '#');
    g_autofree char *done_text = g_format_size(done);
    g_autofree char *total_text = g_format_size(progress->total);
    g_autofree char *rate_text = g_format_size((guint64)((double)done / seconds));

    fprintf(stderr, "\r[%-*s] %3d%%  %s of %s  %s/s\033[K", BAR_WIDTH, bar, (int)(share * 100),
            done_text, total_text, rate_text);
}

void qfs_progress_update(struct qfs_progress *progress, uint64_t done_bytes)
{
    if (progress->visible && g_get_monotonic_time() - progress->drawn_at >= REDRAW_US)
        draw(progress, done_bytes);
}

void qfs_progress_end(struct qfs_progress *progress, uint64_t done_bytes)
{
    if (progress->visible) {
        draw(progress, done_bytes);
        fputc('\n', stderr);
    }
}
