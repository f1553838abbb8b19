/* Decodes a whole view into a file of huge pages, on all the engine's threads. */
#pragma once

#include "fs/read/reader.h"

struct qfs_pin_fill {
    struct qfs_engine *engine;
    const struct qfs_view *view;
    int fd;                           /* an empty file */
    const _Atomic bool *is_cancelled; /* another thread may set it, which fails the fill */
};

/*
 * The view's size must have been promised to the budget. This takes that promise back, piece by
 * piece as the memory is really taken, and the rest if it fails.
 */
bool qfs_pin_fill(const struct qfs_pin_fill *fill, GError **error);
