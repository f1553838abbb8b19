/* The slow part of pinning one view: checking that it is worth it, and making its file. */
#pragma once

#include "fs/pin/context.h"

struct qfs_pin_order {
    const struct qfs_pins_context *context;
    struct qfs_entry *view;
    struct qfs_open cause;
    uint64_t first_handle; /* of the loader that seems to have caused it; 0 for --pin */
    /* Is asked just before the fill. If it agrees, it has promised the view's size to the budget.
     */
    bool (*admit)(void *owner, GError **error);
    void *owner;
    _Atomic bool is_cancelled; /* any thread may set it */
};

/*
 * Returns the filled file, which the kernel knows by `*backing_id`, or -1. It fails with ECANCELED
 * where nothing is amiss. It makes requests of the mount, so it needs a thread of its own.
 */
int qfs_pin_order_fulfil(struct qfs_pin_order *order, int32_t *backing_id, GError **error);

/* If not, a repeated open would give a loader the tensors of another file than its header's. */
bool qfs_pin_order_is_current(const struct qfs_pin_order *order);
