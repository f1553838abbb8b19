/* The parts of a worker that pinning needs. */
#pragma once

#include "fs/ahead/ahead.h"
#include "fs/pin/loaders.h"
#include "fs/pin/space.h"
#include "fs/read/engine.h"

enum {
    /* In place of a backing id: refuse with ESTALE, and the next look-up will find the pin. */
    QFS_PIN_ELSEWHERE = -1,
};

/* Answers an open. With a `backing_id` of 0, it goes through the page cache. */
typedef void qfs_pins_answer_fn(const struct qfs_open *open, struct qfs_entry *view,
                                int backing_id);

/* All of it stays the caller's. */
struct qfs_pins_context {
    const struct qfs_pin_space *space;
    char **globs; /* of --pin; may be NULL */
    struct qfs_engine *engine;
    struct qfs_nodes *nodes;
    struct qfs_ahead *ahead;
    qfs_pins_answer_fn *answer;
};
