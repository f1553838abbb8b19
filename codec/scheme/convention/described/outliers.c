/* Values that are stored apart, with their positions in ascending order. */
#include "codec/scheme/convention/described/weight.h"

#include <inttypes.h>

enum {
    BATCH = 1024,
};

/* Reads up to BATCH positions from number `at` on, and says where in the tables they are. */
static bool read_positions(const struct qfs_described *weight, uint64_t at, uint64_t *positions,
                           struct qfs_window *window, GError **error)
{
    *window = (struct qfs_window){0, at, 1, MIN(weight->outlier_positions.stride - at, BATCH)};
    return qfs_table_read_integers(&weight->outlier_positions, *window, positions, error);
}

bool qfs_described_check_outliers(const struct qfs_described *weight, GError **error)
{
    uint64_t positions[BATCH];
    uint64_t least = 0;

    for (uint64_t at = 0; at < weight->outlier_positions.stride; at += BATCH) {
        struct qfs_window window;

        if (!read_positions(weight, at, positions, &window, error))
            return false;
        for (size_t i = 0; i < window.columns; i++) {
            if (positions[i] >= weight->rows * weight->columns)
                return qfs_fail(error, "the outlier index %" PRId64 " is out of range",
                                (int64_t)positions[i]);
            if (positions[i] < least)
                return qfs_fail(error, "its outlier indices are not ascending at %" PRIu64,
                                positions[i]);
            least = positions[i] + 1;
        }
    }
    return true;
}

/* Sets `*at` to at most BATCH outliers before the first one at or past `position`. */
static bool search(const struct qfs_table *positions, uint64_t position, uint64_t *at,
                   GError **error)
{
    *at = 0;
    for (uint64_t end = positions->stride; end - *at > BATCH;) {
        uint64_t middle = *at + (end - *at) / 2;
        uint64_t found;

        if (!qfs_table_read_integers(positions, (struct qfs_window){0, middle, 1, 1}, &found,
                                     error))
            return false;
        *(found < position ? at : &end) = middle;
    }
    return true;
}

bool qfs_described_put_outliers(const struct qfs_described *weight, uint64_t first, uint64_t count,
                                float *values, GError **error)
{
    uint64_t positions[BATCH];
    float outliers[BATCH];
    uint64_t at;

    if (!search(&weight->outlier_positions, first, &at, error))
        return false;
    for (; at < weight->outlier_positions.stride; at += BATCH) {
        struct qfs_window window;

        if (!read_positions(weight, at, positions, &window, error) ||
            !qfs_table_read_floats(&weight->outlier_values, window, outliers, error))
            return false;
        for (size_t i = 0; i < window.columns; i++) {
            if (positions[i] >= first + count)
                return true;
            if (positions[i] >= first)
                values[positions[i] - first] = outliers[i];
        }
    }
    return true;
}
