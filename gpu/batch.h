/*
 * One thread's work on its way to the card, which does it in order while the thread goes on. Input
 * is read straight into pinned memory, and output is downloaded straight to where it is wanted.
 *
 * The card's buffer begins with a *work area*, which the caller lays out. The rest mirrors the
 * pinned memory, and holds jobs and their inputs. After a fault nothing more is sent, so a caller
 * need only look at how the batch ends.
 */
#pragma once

#include "gpu/backend.h"

enum {
    QFS_BATCH_WORK_BYTES = 208 << 20,
    QFS_BATCH_PINNED_BYTES = QFS_UPLOAD_MAX + (1 << 20),
    QFS_BATCH_JOBS = 256, /* that are sent together */
};

/* In place of a job's `codes`: operand 0 is in its input, as usual. */
#define QFS_CODES_IN_INPUT UINT32_MAX

struct qfs_batch {
    struct qfs_step_queue steps; /* whose places are in the work area */
    const struct qfs_backend *backend;
    struct qfs_stream stream;
    struct qfs_fault fault;
    uint64_t downloaded_bytes;
    uint8_t *registered; /* the pages that downloads go to, if the card can reach them */
    size_t registered_size;

    uint8_t *pinned;
    bool is_pinned;
    size_t unsent, used; /* the pinned bytes between these have yet to be uploaded */
    size_t unsent_to;
    struct qfs_grid_entry entries[QFS_BATCH_JOBS];
    uint32_t count;
};

/* Closing the back end frees its stream. Even if this fails, clear the batch before that. */
bool qfs_batch_init(struct qfs_batch *batch, const struct qfs_backend *backend);
void qfs_batch_clear(struct qfs_batch *batch);

/*
 * Adds a job whose output goes to a line of the work area, and returns its input, which the caller
 * fills before its next call. If operand 0 is at a line of the work area already, that is `codes`,
 * and the input begins with operand 1.
 */
void *qfs_batch_add(struct qfs_batch *batch, const struct qfs_job *job, uint32_t codes,
                    uint32_t output);

/*
 * Lets downloads go straight into this memory, until the batch is finished. Only the pages that lie
 * wholly in it are registered, so another batch may have the bytes next to it.
 */
void qfs_batch_register(struct qfs_batch *batch, void *memory, size_t size);

void qfs_batch_download(struct qfs_batch *batch, void *to, uint32_t from, size_t size);

/* Waits for the card. After false, what was to be downloaded is undefined. */
bool qfs_batch_wait(struct qfs_batch *batch);

/* Does that, and ends the registration. */
bool qfs_batch_finish(struct qfs_batch *batch);

/* The blocks of threads that a job needs in its row of a grid. */
uint32_t qfs_batch_row_blocks(const struct qfs_job *job);
