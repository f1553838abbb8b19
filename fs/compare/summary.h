/* Makes the report of `qfs compare`, which docs/compare.md describes. */
#pragma once

#include "fs/compare/pairs.h"

/* Adds to `report` what has been measured of `pairs`. */
void qfs_pairs_summarize(const GArray *pairs, const struct qfs_opened *const models[QFS_SIDES],
                         cJSON *report);
