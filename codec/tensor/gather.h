/* Reads many small pieces, end to end into one buffer, with one call for those that lie close. */
#pragma once

#include "codec/base/source.h"

enum {
    QFS_GATHERING_PIECES_MAX = 256,
};

typedef bool qfs_gathering_read_fn(const void *from, void *buffer, size_t size, uint64_t offset,
                                   GError **error);

/* Its user sets the first four members, and the rest to zero. */
struct qfs_gathering {
    qfs_gathering_read_fn *read;
    const void *from;
    char *output;
    size_t padding; /* bytes of the output to skip after each piece */

    uint64_t start, end;
    unsigned count;
    struct {
        uint32_t from_start, size;
    } pieces[QFS_GATHERING_PIECES_MAX];
};

/* Whether to read the `gap` between two pieces of `size` bytes, which saves a call. */
bool qfs_gathering_reads_gap(uint64_t size, uint64_t gap);

/* For when `from` is a struct qfs_source. */
qfs_gathering_read_fn qfs_gathering_from_source;

bool qfs_gathering_add(struct qfs_gathering *gathering, uint64_t offset, size_t size,
                       GError **error);

/* Reads the pieces that are still waiting. */
bool qfs_gathering_flush(struct qfs_gathering *gathering, GError **error);
