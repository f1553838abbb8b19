/* The rows of `qfs status` that say how each view is served. */
#pragma once

#include "codec/base/json.h"
#include "fs/pin/table.h"

typedef const char *qfs_why_not_pinned_fn(const void *context, const struct qfs_entry *view);

/* An array with a row for each pin, and then for each of the open `views` that has none. */
cJSON *qfs_pin_rows(const struct qfs_pin_table *table, const GPtrArray *views,
                    qfs_why_not_pinned_fn *why, const void *context);
