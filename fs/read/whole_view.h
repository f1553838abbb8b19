/*
 * Decodes all of a view, past the block cache. Threads take shares from one queue, in order. A
 * thread has the GPU decode its share if it can get a batch, and otherwise decodes it itself.
 */
#pragma once

#include "fs/read/reader.h"

struct qfs_whole_view {
    struct qfs_engine *engine;
    const struct qfs_view *view;
    uint64_t share_size; /* the CPU's shares end near multiples of it */
    char *memory;        /* for all of the view; if NULL, each thread has a buffer for one share */
    /*
     * Is called by the thread that had a share, and may wait for earlier shares. `bytes` is NULL if
     * decoding has failed, and `error` then is too.
     */
    bool (*deliver)(void *context, struct qfs_range share, const char *bytes, GError **error);
    void *context;
};

/* Under --device auto, `whole` is the claimer, and any context is gone when this returns. */
bool qfs_whole_view_decode(const struct qfs_whole_view *whole, GError **error);
