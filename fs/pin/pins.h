/*
 * Views that are decoded whole at their first open, and then served by the kernel from that one
 * copy. A view that cannot be pinned is served in the usual way. Thread-safe.
 */
#pragma once

#include "fs/read/engine.h"
#include "fs/tree/nodes.h"

#include <fuse_lowlevel.h>

struct qfs_pins;

/* Answers an open that was waiting. `backing_id` is 0 if the view is not pinned after all. */
typedef void qfs_pins_answer_fn(fuse_req_t request, struct qfs_entry *view,
                                struct fuse_file_info *file, int backing_id);

/* Fails with the reason if libfuse or privileges rule pinning out. `globs` stay the caller's. */
struct qfs_pins *qfs_pins_new(char **globs, qfs_pins_answer_fn *answer, GError **error);

/* Call it after INIT. Fails with the reason if the kernel rules pinning out. */
bool qfs_pins_attach(struct qfs_pins *pins, struct fuse_session *session, GError **error);

/* For a worker, which takes up the pins in the ledger. */
bool qfs_pins_start(struct qfs_pins *pins, struct qfs_engine *engine, struct qfs_ledger *ledger,
                    GError **error);

/* Waits for a fill in progress. Call it while the session lasts. */
void qfs_pins_stop(struct qfs_pins *pins);
void qfs_pins_free(struct qfs_pins *pins);

bool qfs_pins_match(const struct qfs_pins *pins, const struct qfs_entry *entry);

/*
 * Takes over an open of a matching view, whose handle has been added, and answers it now or later.
 */
void qfs_pins_open(struct qfs_pins *pins, fuse_req_t request, struct qfs_entry *view,
                   const struct fuse_file_info *file);

/* Frees the views that nobody has had open or mapped since the call before. */
void qfs_pins_sweep(struct qfs_pins *pins, struct qfs_nodes *nodes);

uint64_t qfs_pins_size(struct qfs_pins *pins);

typedef struct qfs_pins qfs_pins;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_pins, qfs_pins_free)
