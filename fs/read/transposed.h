/* Reads from transposed extents, through the engine's few bands. */
#pragma once

#include "fs/read/feed.h"
#include "fs/read/image.h"

/* Copies the bytes from `*at` to the end of their band, or to `end` if sooner, and advances. */
bool qfs_transposed_read(struct qfs_engine *engine, struct qfs_feed *feed,
                         const struct qfs_image *image, uint64_t *at, uint64_t end, char *output,
                         GError **error);
