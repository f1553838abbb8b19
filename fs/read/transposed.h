/* Reads from transposed extents, through the engine's few bands. */
#pragma once

#include "fs/read/job_batch.h"
#include "fs/read/keyed_view.h"

/*
 * Gives the bytes from `*at` to the end of their band, or to `end` if sooner, and advances. They
 * are copied to `*output`, unless `held` is not NULL and they reach `end`. Then `*output` may be
 * pointed into the band, and `*held` set to its slot, which the caller must release.
 */
bool qfs_transposed_read(struct qfs_engine *engine, struct qfs_job_batch *batch,
                         const struct qfs_keyed_view *keyed, uint64_t *at, uint64_t end,
                         char **output, struct qfs_slot **held, GError **error);
