/* Runs the steps of a loop on several threads. */
#pragma once

#include "codec/base/error.h"

#include <stdint.h>

struct qfs_parallel_loop {
    uint64_t count;   /* of steps, which are begun in the order of their indexes */
    unsigned threads; /* at most; the caller is one of them, and the only one if need be */
    void *context;
    /* `scratch` is its thread's own, or NULL. */
    bool (*step)(void *context, void *scratch, uint64_t index, GError **error);
    /* These make and free each thread's scratch memory. Either may be NULL. */
    void *(*new_scratch)(void *context);
    GDestroyNotify free_scratch;
};

/* After a failure no more steps are begun. The error is that of the lowest step that failed. */
bool qfs_parallel_for(const struct qfs_parallel_loop *loop, GError **error);
