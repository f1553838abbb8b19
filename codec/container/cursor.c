#include "codec/container/cursor.h"

#include "codec/base/parse_budget.h"
#include "codec/base/size.h"
#include "codec/container/container.h"

#include <string.h>

void qfs_cursor_init(struct qfs_cursor *cursor, const struct qfs_source *source, uint64_t at)
{
    cursor->source = source;
    cursor->memory = NULL;
    cursor->at = at;
    cursor->buffer_at = at;
    cursor->buffer_size = 0;
}

bool qfs_cursor_skip(struct qfs_cursor *cursor, uint64_t size, GError **error)
{
    uint64_t end = qfs_size_add(cursor->at, size);

    if (end > QFS_HEADER_BYTES_MAX)
        return qfs_fail(error, "a length in the header overflows the limit of %d bytes",
                        QFS_HEADER_BYTES_MAX);
    if (!cursor->memory && end > (uint64_t)cursor->source->stat.st_size)
        return qfs_container_fail_truncated(cursor->source, end, error);
    cursor->at = end;
    return true;
}

/* Passes over `size` bytes, no more than the buffer holds, and returns them. */
static const uint8_t *cursor_take(struct qfs_cursor *cursor, size_t size, GError **error)
{
    uint64_t start = cursor->at;

    if (!qfs_cursor_skip(cursor, size, error))
        return NULL;
    if (cursor->memory)
        return cursor->memory + start;
    if (cursor->at > cursor->buffer_at + cursor->buffer_size) {
        cursor->buffer_at = start;
        cursor->buffer_size =
            MIN(sizeof cursor->buffer, (uint64_t)cursor->source->stat.st_size - start);
        if (!qfs_source_read(cursor->source, cursor->buffer, cursor->buffer_size, start, error))
            return NULL;
    }
    return cursor->buffer + (start - cursor->buffer_at);
}

bool qfs_cursor_integer(struct qfs_cursor *cursor, size_t size, uint64_t *value, GError **error)
{
    const uint8_t *bytes = cursor_take(cursor, size, error);
    uint64_t stored = 0;

    if (!bytes)
        return false;
    memcpy(&stored, bytes, size);
    *value = GUINT64_FROM_LE(stored);
    return true;
}

char *qfs_cursor_text(struct qfs_cursor *cursor, uint64_t size, GError **error)
{
    if (size > sizeof cursor->buffer && !cursor->memory) {
        if (!qfs_cursor_skip(cursor, size, error))
            return NULL;
        qfs_parse_budget_add(size);
        return qfs_source_read_text(cursor->source, size, cursor->at - size, error);
    }

    const uint8_t *bytes = cursor_take(cursor, size, error);

    return bytes ? memcpy(g_malloc0(size + 1), bytes, size) : NULL;
}
