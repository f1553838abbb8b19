#include "fs/read/pace.h"

#include <glib.h>

enum {
    /* The kernel tells user time from system time by sampling, a few hundred times a second. */
    SAMPLE_TIME = 100 * 1000,
    TRIAL_TIME = 300 * 1000,
};

/*
 * A card takes over the user time, which is decoding. Clearing pages and reading are the kernel's,
 * and stay. Processors that have been idle, for a disk or a pipe, would only wait longer.
 */
int64_t qfs_pace_gain_ms(const struct qfs_pace *pace)
{
    int64_t waited = MAX(pace->elapsed * pace->processors - pace->user_time - pace->system_time, 0);
    double processors = pace->processors;
    double saved =
        (double)(pace->user_time - waited) / processors * MIN(pace->feeders / processors, 1);

    if (pace->elapsed < SAMPLE_TIME || pace->done == 0 || saved < 0)
        return 0;
    return (int64_t)(saved / 1000 * (double)(pace->size - pace->done) / (double)pace->done);
}

bool qfs_pace_has_slowed(const struct qfs_pace *alone, const struct qfs_pace *joined,
                         const struct qfs_pace *now)
{
    int64_t tried = now->elapsed - joined->elapsed;

    return tried >= TRIAL_TIME && (double)(now->done - joined->done) * (double)alone->elapsed <
                                      (double)alone->done * (double)tried;
}
