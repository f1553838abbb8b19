/* What a fill's progress says of a GPU: whether one would save time, and then whether it does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Times are in microseconds. */
struct qfs_pace {
    uint64_t size;       /* of the whole fill */
    unsigned processors; /* that its threads can keep busy */
    unsigned feeders;    /* threads that can feed a card at once */

    int64_t elapsed;
    uint64_t done;
    int64_t user_time, system_time; /* of all threads, for what is done */
};

/* How much sooner the rest would be done with a card, in milliseconds; 0 if it is too soon to say.
 */
int64_t qfs_pace_gain_ms(const struct qfs_pace *pace);

/* Whether the fill has been slower from `joined` to `now` than it was until `alone`, for long. */
bool qfs_pace_has_slowed(const struct qfs_pace *alone, const struct qfs_pace *joined,
                         const struct qfs_pace *now);
