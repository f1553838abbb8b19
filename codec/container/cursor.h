/* Reads a binary header front to back, through a buffer. */
#pragma once

#include "codec/base/source.h"

struct qfs_cursor {
    const struct qfs_source *source;
    const uint8_t *memory; /* unless NULL: what it reads instead, which is trusted to be whole */
    uint64_t at;
    uint64_t buffer_at;
    size_t buffer_size;
    uint8_t buffer[32 * 1024];
};

void qfs_cursor_init(struct qfs_cursor *cursor, const struct qfs_source *source, uint64_t at);

/* Each of these fails past the end of the file or past QFS_HEADER_BYTES_MAX. */
bool qfs_cursor_skip(struct qfs_cursor *cursor, uint64_t size, GError **error);

/* A little-endian unsigned integer of `size` bytes, at most eight. */
bool qfs_cursor_integer(struct qfs_cursor *cursor, size_t size, uint64_t *value, GError **error);

/* `size` bytes, with a NUL added. */
char *qfs_cursor_text(struct qfs_cursor *cursor, uint64_t size, GError **error);
