/* Turns a range of a view into bytes. Each thread has a reader of its own. */
#pragma once

#include "fs/read/engine.h"
#include "fs/read/keyed_view.h"

#include <sys/uio.h>

struct qfs_reader;

/* Bytes in order, in the cache or in the reader. They last until qfs_reader_release(). */
struct qfs_pieces {
    const struct iovec *iov;
    int count;
};

/* No read may be longer than `max_size`. */
struct qfs_reader *qfs_reader_new(struct qfs_engine *engine, size_t max_size);
void qfs_reader_free(struct qfs_reader *reader);

/* Reads all of a range that lies within the view, whose sources must be open. */
bool qfs_reader_read(struct qfs_reader *reader, const struct qfs_keyed_view *keyed, uint64_t offset,
                     size_t size, struct qfs_pieces *pieces, GError **error);

/*
 * The same for O_DIRECT, where nothing hides the time that hashing and filling the block cache
 * take. So a stream goes past the cache if its view could not stay there for a second pass.
 */
bool qfs_reader_read_direct(struct qfs_reader *reader, const struct qfs_keyed_view *keyed,
                            uint64_t offset, size_t size, struct qfs_pieces *pieces,
                            GError **error);

/*
 * Decodes a range on the CPU, straight into `buffer` and past the block cache. Both its ends must
 * be boundaries; see qfs_block_boundary(). It may be of any length, and needs no release.
 */
bool qfs_reader_fill(struct qfs_reader *reader, const struct qfs_view *view, uint64_t offset,
                     size_t size, void *buffer, GError **error);

/* Has the sources read ahead of a stream that is at this range. A long read does so by itself. */
void qfs_reader_request_ahead(const struct qfs_keyed_view *keyed, struct qfs_range range);

/* As qfs_reader_read(), for a file as it is stored. */
bool qfs_reader_read_source(struct qfs_reader *reader, const struct qfs_source *source,
                            uint64_t offset, size_t size, struct qfs_pieces *pieces,
                            GError **error);

/* Ends a read, whether or not it succeeded. */
void qfs_reader_release(struct qfs_reader *reader);

typedef struct qfs_reader qfs_reader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_reader, qfs_reader_free)
