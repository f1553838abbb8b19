/*
 * Decides how each open of a view is served. When a loader arrives, or at the first open of a view
 * that --pin names, the open waits while the view is decoded whole into huge pages. The kernel then
 * serves every reader from that one copy. Any other view goes through the page cache. Thread-safe.
 */
#pragma once

#include "codec/base/json.h"
#include "fs/pin/context.h"

/* For a worker, which takes up the pins in the ledger. */
struct qfs_pins *qfs_pins_new(const struct qfs_pins_context *context, struct qfs_ledger *ledger,
                              GError **error);

/*
 * Ends the fills in progress, and begins no more. Call it while requests are still being served.
 * Returns false if one is stuck, and then nothing that it uses may be freed.
 */
bool qfs_pins_stop(struct qfs_pins *pins);
void qfs_pins_free(struct qfs_pins *pins);

/* The node that a look-up of any entry is to give. */
uint64_t qfs_pins_node(struct qfs_pins *pins, const struct qfs_entry *entry);

/* Takes over an open of a view, and answers it now or later. */
void qfs_pins_open(struct qfs_pins *pins, const struct qfs_open *open, struct qfs_entry *view);

uint64_t qfs_pins_size(struct qfs_pins *pins);

/* An array with a row for each view that is pinned or open, which says how it is served and why. */
cJSON *qfs_pins_describe(struct qfs_pins *pins);
