/*
 * Decodes a share of a view on a GPU. The thread reads the source into pinned memory, and the card
 * writes the values where they are wanted.
 */
#pragma once

#include "fs/read/reader.h"

/*
 * Where a share that begins at a boundary should end: at another, and between matrices if it can.
 * One that `needs_buffer` is kept smaller.
 */
uint64_t qfs_card_share_end(const struct qfs_view *view, uint64_t start, bool needs_buffer);

/*
 * As qfs_reader_fill(), but it also puts the batch back. The reader
 * makes what a card would be no quicker at, and all of it if the card fails.
 */
bool qfs_card_share_fill(struct qfs_engine *engine, struct qfs_batch *batch,
                         struct qfs_reader *reader, const struct qfs_view *view,
                         struct qfs_range range, char *buffer, GError **error);
