/*
 * All that qfs asks of CUDA. Decisions are made above this table, so that tests can put a double
 * beneath them. A call that returns false has set its fault.
 */
#pragma once

#include "gpu/fault.h"
#include "gpu/grid.h"

struct qfs_card {
    char name[QFS_GPU_TEXT_MAX / 2];
    bool exclusive;    /* it serves one process at a time */
    size_t free_bytes; /* SIZE_MAX if only a context could tell */
};

/* A queue of work, with a buffer on the card that is aligned to QFS_LINE. */
struct qfs_stream {
    void *handle;
    uint8_t *device;
};

struct qfs_backend {
    /* These two create no context, and so take nothing from a card. A count is at least 1. */
    bool (*count)(int *count, struct qfs_fault *fault);
    bool (*describe)(int index, struct qfs_card *card, struct qfs_fault *fault);

    /* Creates the context. The same thread closes it, even on failure. */
    bool (*open)(int index, size_t *free_bytes, struct qfs_fault *fault);
    /* Destroys the context with all its streams and buffers. */
    void (*close)(void);
    /* Lets a thread other than the opener make the calls below. */
    bool (*attach)(int index, struct qfs_fault *fault);

    bool (*stream_new)(struct qfs_stream *stream, size_t size, struct qfs_fault *fault);
    /*
     * Lets the card itself read and write some of the caller's memory, none of which is registered
     * yet. A copy works without that too, but then CUDA makes it through a buffer of its own.
     */
    bool (*register_memory)(void *memory, size_t size);
    void (*unregister_memory)(void *memory);

    /* These four only queue their work, which runs in order and has ended when wait() returns. */
    bool (*upload)(const struct qfs_stream *stream, size_t to, const void *from, size_t size,
                   struct qfs_fault *fault);
    bool (*launch)(const struct qfs_stream *stream, const struct qfs_launch *launch,
                   struct qfs_fault *fault);
    bool (*step)(const struct qfs_stream *stream, const struct qfs_step *step,
                 struct qfs_fault *fault);
    bool (*download)(const struct qfs_stream *stream, void *to, size_t from, size_t size,
                     struct qfs_fault *fault);
    bool (*wait)(const struct qfs_stream *stream, struct qfs_fault *fault);
};

/* From cuda.c, or from no_cuda.c in a build without the toolkit. */
extern const struct qfs_backend qfs_backend_cuda;
