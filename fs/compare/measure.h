/* Reads both tensors of each pair a slice at a time, on all threads. */
#pragma once

#include "fs/compare/pairs.h"
#include "fs/read/engine.h"

/* Fills in each pair's `sum` and `incomparable`, and shows progress meanwhile. */
bool qfs_pairs_measure(GArray *pairs, const struct qfs_opened *const models[QFS_SIDES],
                       struct qfs_engine *engine, GError **error);
