/*
 * A back end with imaginary cards. It is stricter than CUDA: queued work runs only when it is
 * waited for, the card's memory is apart from the host's, and any misuse ends the program.
 */
#pragma once

#include "gpu/backend.h"

#include <stdatomic.h>

enum call {
    CALL_COUNT,
    CALL_DESCRIBE,
    CALL_OPEN,
    CALL_ATTACH,
    CALL_STREAM_NEW,
    CALL_REGISTER,
    CALL_UPLOAD,
    CALL_LAUNCH,
    CALL_STEP,
    CALL_DOWNLOAD,
    CALL_WAIT,
    CALLS,
};

struct double_card {
    atomic_bool exclusive;
    atomic_size_t free_bytes;
};

struct double_state {
    /* What a test may set. */
    int card_count;
    struct double_card cards[2];
    bool free_needs_context;
    atomic_uint fail_at[CALLS]; /* which call of each kind fails, from 1 */
    enum qfs_fault_kind fail_kind;
    atomic_bool stall[CALLS]; /* calls of this kind do not return while this is set */
    /* Launches of this kernel and output type get one bit wrong. */
    uint32_t wrong_kernel;
    uint32_t wrong_output;
    bool uses_cpu_kernels; /* which is far quicker than playing each thread of a grid */
    bool takes_no_time;    /* and does no work */

    /* What a test may observe. */
    atomic_uint calls[CALLS];
    atomic_bool open;
    atomic_size_t buffer_bytes;
    atomic_size_t
        unregistered_bytes; /* that were copied to or from memory that is not registered */
};

extern struct double_state the_double;
extern const struct qfs_backend double_backend;

/* Leaves one roomy, faultless card. */
void double_reset(void);
