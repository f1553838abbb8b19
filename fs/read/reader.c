#include "fs/read/reader.h"

#include "codec/view/block.h"
#include "fs/read/transposed.h"

#include <string.h>

enum {
    /* A read across more blocks than this, so of many tiny tensors, decodes the rest uncached. */
    HELD_MAX = 128,
    /* Each held block or band is a piece, and the bytes before, between and after them are too. */
    PIECES_MAX = 2 * (HELD_MAX + 1) + 1,
    PAGE = 4096,
    /* A read this long is taken for part of a stream. */
    STREAMING_MIN = 64 << 10,
    /* A stream that enters a window of the view prepares for those after it. */
    WINDOW = 8 << 20,
};

struct qfs_reader {
    struct qfs_engine *engine;
    struct qfs_job_batch *batch;
    char *scratch; /* has a margin at both ends, so that a trimmed block can be decoded in place */
    char *mirror;  /* where uncached bytes go, as they lie in the view from `mirror_at` on */
    uint64_t mirror_at;
    bool use_cache, streaming;
    bool fills;            /* every byte must end up in the mirror */
    struct qfs_slot *band; /* unless NULL: held, since the last piece points into it */
    struct qfs_slot *held[HELD_MAX];
    size_t held_count;
    struct iovec iov[PIECES_MAX];
    int iov_count;
};

/* A whole block on its way into or out of the cache. */
struct lookup {
    const struct qfs_block *block;
    struct qfs_job job;
    struct qfs_key key;
    void *input; /* NULL until the source has been read */
};

struct qfs_reader *qfs_reader_new(struct qfs_engine *engine, size_t max_size)
{
    struct qfs_reader *reader = g_new0(struct qfs_reader, 1);

    reader->engine = engine;
    reader->batch = qfs_job_batch_new(engine);
    reader->scratch = g_aligned_alloc(1, max_size + PAGE + (size_t)2 * QFS_BLOCK_MARGIN, PAGE);
    return reader;
}

void qfs_reader_free(struct qfs_reader *reader)
{
    qfs_reader_release(reader);
    qfs_job_batch_free(reader->batch);
    g_aligned_free(reader->scratch);
    g_free(reader);
}

void qfs_reader_release(struct qfs_reader *reader)
{
    while (reader->held_count > 0)
        qfs_cache_release(reader->engine->cache, reader->held[--reader->held_count]);
    if (reader->band)
        qfs_cache_release(reader->engine->bands, g_steal_pointer(&reader->band));
    reader->iov_count = 0;
}

static char *mirror_of(const struct qfs_reader *reader, uint64_t offset)
{
    return reader->mirror + (int64_t)(offset - reader->mirror_at);
}

static void mirror_in_scratch(struct qfs_reader *reader, uint64_t offset)
{
    reader->mirror = reader->scratch + QFS_BLOCK_MARGIN;
    reader->mirror_at = offset / PAGE * PAGE;
}

static void append(struct qfs_reader *reader, void *bytes, size_t size)
{
    struct iovec *last = reader->iov_count ? &reader->iov[reader->iov_count - 1] : NULL;

    if (last && (char *)last->iov_base + last->iov_len == bytes)
        last->iov_len += size;
    else
        reader->iov[reader->iov_count++] = (struct iovec){bytes, size};
}

static bool copy_source(struct qfs_reader *reader, struct qfs_span from, uint64_t start,
                        uint64_t end, GError **error)
{
    append(reader, mirror_of(reader, start), end - start);
    return qfs_source_read(from.source, mirror_of(reader, start), end - start, from.offset,
                           error) &&
           qfs_source_verify(from.source, error);
}

static void *fetch(struct qfs_reader *reader, const struct qfs_block *block,
                   const struct qfs_job *job, GError **error)
{
    return qfs_job_batch_fetch(reader->batch, block->extent->recipe, qfs_block_first_value(block),
                               job, error);
}

static bool decode_uncached(struct qfs_reader *reader, const struct qfs_block *whole,
                            uint64_t start, uint64_t end, GError **error)
{
    struct qfs_block block = qfs_block_trim(*whole, start, end);
    struct qfs_job job = qfs_block_job(&block);
    void *input = fetch(reader, &block, &job, error);

    if (!input)
        return false;
    qfs_job_batch_add(reader->batch, &job, input, mirror_of(reader, block.offset), NULL);
    append(reader, mirror_of(reader, start), end - start);
    return true;
}

/* A block is only ever cached under the key of the bytes that were really read for it. */
static bool fetch_and_hash(struct qfs_reader *reader, struct lookup *lookup,
                           struct qfs_key_memo *memo, GError **error)
{
    struct qfs_key known;

    lookup->input = fetch(reader, lookup->block, &lookup->job, error);
    if (!lookup->input)
        return false;
    lookup->key = qfs_key_make(&reader->engine->secret, &lookup->job, sizeof lookup->job,
                               lookup->input, lookup->job.input_size);
    if (!qfs_key_recall(memo, &known))
        qfs_key_remember(memo, lookup->key);
    else if (!qfs_key_equal(known, lookup->key))
        return qfs_source_fail_rewritten(lookup->block->extent->recipe->operands[0].source, error);
    return true;
}

/*
 * Holds a block in the cache, to be filled when the batch runs if it is not there yet. `*data` is
 * NULL if there is no slot to be had.
 */
static bool hold(struct qfs_reader *reader, const struct qfs_block *block,
                 struct qfs_key_memo *memo, unsigned flags, char **data, GError **error)
{
    struct qfs_cache *cache = reader->engine->cache;
    struct lookup lookup = {.block = block, .job = qfs_block_job(block)};
    struct qfs_slot *slot;

    *data = NULL;
    if (!qfs_key_recall(memo, &lookup.key) && !fetch_and_hash(reader, &lookup, memo, error))
        return false;

    enum qfs_cache_result result = qfs_cache_acquire(cache, lookup.key, flags, &slot);

    if (result == QFS_CACHE_BUSY) {
        /* Whoever is filling it may be waiting for one of this reader's claims. */
        qfs_job_batch_run(reader->batch);
        result = qfs_cache_acquire(cache, lookup.key, flags | QFS_CACHE_WAIT, &slot);
    }
    if (result == QFS_CACHE_FULL)
        return true;
    *data = qfs_cache_data(cache, slot);
    reader->held[reader->held_count++] = slot;
    if (result == QFS_CACHE_CLAIMED) {
        if (!lookup.input && !fetch_and_hash(reader, &lookup, memo, error))
            return false;
        qfs_job_batch_add(reader->batch, &lookup.job, lookup.input, *data, slot);
    }
    return true;
}

static bool decode_cached(struct qfs_reader *reader, const struct qfs_block *block,
                          struct qfs_key_memo *memo, uint64_t start, uint64_t end, GError **error)
{
    /* A block that two requests share is asked for twice in one pass. */
    bool read_again = end - start == block->size && qfs_key_recall(memo, &(struct qfs_key){0});
    char *data;

    if (!hold(reader, block, memo, reader->streaming && !read_again ? QFS_CACHE_PASSING : 0, &data,
              error))
        return false;
    if (!data)
        return decode_uncached(reader, block, start, end, error);
    append(reader, data + (start - block->offset), end - start);
    return true;
}

/*
 * One request is too little for a GPU, so it gets a window as one batch, which lands in the cache.
 */
static void decode_window(struct qfs_reader *reader, const struct qfs_keyed_view *keyed,
                          uint64_t start)
{
    uint64_t end = MIN(start + WINDOW, keyed->view->size);
    uint64_t at = MAX(start, g_bytes_get_size(keyed->view->header));
    char *data;

    if (!qfs_job_batch_begin(reader->batch, WINDOW))
        return;
    while (at < end && reader->held_count < HELD_MAX) {
        const struct qfs_extent *extent = qfs_view_find(keyed->view, at);

        if (!qfs_extent_has_blocks(extent)) {
            at = extent->offset + extent->size;
            continue;
        }

        struct qfs_block block = qfs_block_at(extent, at);

        if (!hold(reader, &block, &keyed->keys[block.index], 0, &data, NULL) || !data)
            break;
        at = block.offset + block.size;
    }
    qfs_job_batch_run(reader->batch);
    qfs_reader_release(reader);
}

/* This needs no memory of earlier reads, so it works for any number of streams on any thread. */
static void look_ahead(struct qfs_reader *reader, const struct qfs_keyed_view *keyed,
                       uint64_t offset, size_t size)
{
    uint64_t entered = (offset + size) / WINDOW * WINDOW;

    if (entered <= offset)
        return;
    qfs_view_request_sources(keyed->view,
                             (struct qfs_range){entered + (uint64_t)2 * WINDOW, WINDOW});
    if (qfs_cache_capacity(reader->engine->cache) >= (uint64_t)8 * WINDOW)
        decode_window(reader, keyed, entered + WINDOW);
}

/* Reads from `*at` to the end of what holds it, or to `end` if that is sooner, and advances. */
static bool read_piece(struct qfs_reader *reader, const struct qfs_keyed_view *keyed, uint64_t *at,
                       uint64_t end, GError **error)
{
    uint64_t start = *at;
    gsize header_size;
    const char *header = g_bytes_get_data(keyed->view->header, &header_size);

    if (start < header_size) {
        *at = MIN(end, header_size);
        append(reader, memcpy(mirror_of(reader, start), header + start, *at - start), *at - start);
        return true;
    }

    const struct qfs_extent *extent = qfs_view_find(keyed->view, start);

    if (extent->recipe->verbatim) {
        struct qfs_span from = extent->recipe->operands[0];

        from.offset +=
            extent->recipe->first * extent->tensor->type->block_bytes + start - extent->offset;
        *at = MIN(end, extent->offset + extent->size);
        return copy_source(reader, from, start, *at, error);
    }
    if (extent->recipe->transposed_from) {
        char *bytes = mirror_of(reader, start);
        bool ok = qfs_transposed_read(reader->engine, reader->batch, keyed, at, end, &bytes,
                                      reader->fills ? NULL : &reader->band, error);

        append(reader, bytes, *at - start);
        return ok;
    }

    struct qfs_block block = qfs_block_at(extent, start);

    *at = MIN(end, block.offset + block.size);
    if (reader->use_cache && reader->held_count < HELD_MAX)
        return decode_cached(reader, &block, &keyed->keys[block.index], start, *at, error);
    return decode_uncached(reader, &block, start, *at, error);
}

static bool read_range(struct qfs_reader *reader, const struct qfs_keyed_view *keyed,
                       uint64_t offset, size_t size, GError **error)
{
    bool ok = true;

    qfs_job_batch_begin(reader->batch, size);
    for (uint64_t at = offset; ok && at < offset + size;)
        ok = read_piece(reader, keyed, &at, offset + size, error);
    qfs_job_batch_run(reader->batch);
    return ok;
}

bool qfs_reader_read(struct qfs_reader *reader, const struct qfs_keyed_view *keyed, uint64_t offset,
                     size_t size, struct qfs_pieces *pieces, GError **error)
{
    mirror_in_scratch(reader, offset);
    reader->use_cache = qfs_cache_capacity(reader->engine->cache) > 0;
    reader->fills = false;
    reader->streaming = size >= STREAMING_MIN;
    if (reader->streaming)
        look_ahead(reader, keyed, offset, size);

    bool ok = read_range(reader, keyed, offset, size, error);

    *pieces = (struct qfs_pieces){reader->iov, reader->iov_count};
    return ok;
}

bool qfs_reader_fill(struct qfs_reader *reader, const struct qfs_keyed_view *keyed, uint64_t offset,
                     size_t size, char *whole, GError **error)
{
    reader->mirror = whole;
    reader->mirror_at = 0;
    reader->use_cache = false;
    reader->fills = true;

    bool ok = read_range(reader, keyed, offset, size, error);

    qfs_reader_release(reader);
    return ok;
}

bool qfs_reader_read_source(struct qfs_reader *reader, const struct qfs_source *source,
                            uint64_t offset, size_t size, struct qfs_pieces *pieces, GError **error)
{
    mirror_in_scratch(reader, offset);
    *pieces = (struct qfs_pieces){reader->iov, 1};
    return copy_source(reader, (struct qfs_span){source, offset}, offset, offset + size, error);
}
