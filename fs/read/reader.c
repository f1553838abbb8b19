#include "fs/read/reader.h"

#include "fs/memory/budget.h"
#include "fs/read/block_input.h"

#include <string.h>

enum {
    /* A read across more blocks than this, so of many tiny tensors, decodes the rest uncached. */
    HELD_MAX = 128,
    /* Each held block is a piece, and the bytes before, between and after them are too. */
    PIECES_MAX = 2 * HELD_MAX + 1,
    PAGE = 4096,
    /* A read this long is taken for part of a stream. */
    STREAMING_MIN = 64 << 10,
    /* A stream that enters a window of the view prepares for those after it. */
    WINDOW = 8 << 20,
    /* The block cache takes no band of which it could not hold so many. */
    BANDS_MIN = 4,
    /* Working ahead doubles the bands that each stream needs, so it takes room for so many. */
    BANDS_FOR_AHEAD = 32,
};

struct qfs_reader {
    struct qfs_engine *engine;
    struct qfs_decoder decoder;
    char *scratch; /* has a margin at both ends, so that a trimmed block can be decoded in place */
    char *buffer;  /* where uncached bytes go, as they lie in the view from `buffer_at` on */
    uint64_t buffer_at;
    struct qfs_slot *held[HELD_MAX];
    size_t held_count;
    struct iovec iov[PIECES_MAX];
    int iov_count;
};

/* What is being read. */
struct reading {
    const struct qfs_view *view;
    struct qfs_key_memo *keys; /* NULL if no block is to be cached */
    bool is_stream;
    bool caches_only_bands;
};

struct qfs_reader *qfs_reader_new(struct qfs_engine *engine, size_t max_size)
{
    struct qfs_reader *reader = g_new0(struct qfs_reader, 1);

    reader->engine = engine;
    reader->decoder = qfs_decoder_make(engine);
    reader->scratch = g_aligned_alloc(1, max_size + PAGE + (size_t)2 * QFS_BLOCK_MARGIN, PAGE);
    return reader;
}

void qfs_reader_free(struct qfs_reader *reader)
{
    qfs_reader_release(reader);
    qfs_decoder_clear(&reader->decoder);
    g_aligned_free(reader->scratch);
    g_free(reader);
}

void qfs_reader_release(struct qfs_reader *reader)
{
    while (reader->held_count > 0)
        qfs_slot_release(reader->held[--reader->held_count]);
    reader->iov_count = 0;
}

static char *in_buffer(const struct qfs_reader *reader, uint64_t offset)
{
    return reader->buffer + (int64_t)(offset - reader->buffer_at);
}

static void use_scratch(struct qfs_reader *reader, uint64_t offset)
{
    reader->buffer = reader->scratch + QFS_BLOCK_MARGIN;
    reader->buffer_at = offset / PAGE * PAGE;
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
    append(reader, in_buffer(reader, start), end - start);
    return qfs_source_read(from.source, in_buffer(reader, start), end - start, from.offset,
                           error) &&
           qfs_source_verify(from.source, error);
}

static bool decode_uncached(struct qfs_reader *reader, const struct qfs_block *whole,
                            uint64_t start, uint64_t end, GError **error)
{
    struct qfs_block block = qfs_block_trim(*whole, start, end);
    g_auto(qfs_block_input) input = {0};

    append(reader, in_buffer(reader, start), end - start);
    return qfs_block_input_fetch(&input, &reader->decoder, block, error) &&
           qfs_block_input_decode(&input, in_buffer(reader, block.offset), error);
}

static bool fill_slot(void *context, struct qfs_slot *slot, GError **error)
{
    return qfs_block_input_decode(context, qfs_slot_data(slot), error);
}

/*
 * Finds a block by its remembered key, or else by its content, or fills it. It is only
 * ever cached under the key of the bytes that were really read for it.
 */
static bool get_block(struct qfs_reader *reader, struct qfs_cache *cache,
                      struct qfs_cache_request request, const struct qfs_block *block,
                      struct qfs_key_memo *memo, struct qfs_slot **slot, GError **error)
{
    g_auto(qfs_block_input) input = {0};
    struct qfs_key known;

    *slot = NULL;
    request.context = &input;
    if (qfs_key_recall(memo, &request.key) && qfs_cache_get(cache, &request, slot, NULL) && *slot)
        return true;
    if (!qfs_block_input_fetch(&input, &reader->decoder, *block, error))
        return false;
    if (!input.bytes)
        return true;
    request.key = qfs_block_input_key(&input, &reader->engine->secret);
    request.fill = fill_slot;
    if (!qfs_key_recall(memo, &known))
        qfs_key_remember(memo, request.key);
    else if (!qfs_key_equal(known, request.key))
        return qfs_source_fail_rewritten(block->extent->recipe->operands[0].source, error);
    return qfs_cache_get(cache, &request, slot, error);
}

/* How the cache is to treat a block, of which the bytes from `start` to `end` are wanted. */
static struct qfs_cache_request request_for(const struct reading *reading,
                                            const struct qfs_block *block, uint64_t start,
                                            uint64_t end)
{
    /* A remembered key alone is no sign of a second pass, since two requests may share a block. */
    bool is_read_again = end - start == block->size &&
                         qfs_key_recall(&reading->keys[block->index], &(struct qfs_key){0});
    /* A job's output is small enough to outlast the requests that share it, even if it is spent. */
    bool counts_as_whole = !qfs_block_is_band(block);

    return (struct qfs_cache_request){
        .size = block->size,
        .stay = reading->is_stream && !is_read_again ? QFS_CACHE_KEEP_IF_ROOM : QFS_CACHE_KEEP,
        .bytes_used = counts_as_whole ? block->size : end - start,
        .is_last = counts_as_whole || end == block->offset + block->size,
    };
}

/* Holds a block in a cache. `*data` is NULL if it cannot be cached. */
static bool hold(struct qfs_reader *reader, const struct reading *reading,
                 const struct qfs_block *block, uint64_t start, uint64_t end, char **data,
                 GError **error)
{
    struct qfs_cache *cache = reader->engine->cache;
    struct qfs_slot *slot;

    *data = NULL;
    if (!reading->keys || reader->held_count == HELD_MAX ||
        (reading->caches_only_bands && !qfs_block_is_band(block)))
        return true;

    struct qfs_cache_request request = request_for(reading, block, start, end);

    /* A part of a band costs as much as all of it, so it must be kept while it is being read. */
    if (qfs_block_is_band(block) && block->size > qfs_cache_capacity(cache) / BANDS_MIN) {
        cache = reader->engine->operands.cache;
        request.stay = QFS_CACHE_SPEND;
    }
    if (block->size > qfs_cache_capacity(cache))
        return true;
    if (!get_block(reader, cache, request, block, &reading->keys[block->index], &slot, error))
        return false;
    if (slot) {
        reader->held[reader->held_count++] = slot;
        *data = qfs_slot_data(slot);
    }
    return true;
}

/*
 * The requests of a stream come side by side, and several want the same band. So that they do not
 * all wait for one thread, the one that has the middle of a band first makes the next.
 */
static void make_next_band(struct qfs_reader *reader, const struct reading *reading,
                           const struct qfs_block *block, uint64_t start, uint64_t end)
{
    uint64_t middle = block->offset + block->size / 2;
    uint64_t after = block->offset + block->size;
    char *data;

    if (!reading->is_stream || start == block->offset || start > middle || end <= middle ||
        after == reading->view->size ||
        block->size > qfs_cache_capacity(reader->engine->cache) / BANDS_FOR_AHEAD)
        return;

    const struct qfs_extent *extent = qfs_view_find(reading->view, after);

    if (extent->recipe->transposed_from) {
        struct qfs_block next = qfs_block_at(extent, after);

        hold(reader, reading, &next, after, after, &data, NULL);
    }
}

/* Reads from `*at` to the end of what holds it, or to `end` if that is sooner, and advances. */
static bool read_piece(struct qfs_reader *reader, const struct reading *reading, uint64_t *at,
                       uint64_t end, GError **error)
{
    uint64_t start = *at;
    gsize header_size;
    const char *header = g_bytes_get_data(reading->view->header, &header_size);

    if (start < header_size) {
        *at = MIN(end, header_size);
        append(reader, memcpy(in_buffer(reader, start), header + start, *at - start), *at - start);
        return true;
    }

    const struct qfs_extent *extent = qfs_view_find(reading->view, start);

    if (!qfs_extent_has_blocks(extent)) {
        struct qfs_span from = extent->recipe->operands[0];

        from.offset += extent->recipe->first * extent->type->block_bytes + start - extent->offset;
        *at = MIN(end, extent->offset + extent->size);
        return copy_source(reader, from, start, *at, error);
    }

    struct qfs_block block = qfs_block_at(extent, start);
    char *data;

    *at = MIN(end, block.offset + block.size);
    if (qfs_block_is_band(&block))
        make_next_band(reader, reading, &block, start, *at);
    if (!hold(reader, reading, &block, start, *at, &data, error))
        return false;
    if (!data)
        return decode_uncached(reader, &block, start, *at, error);
    append(reader, data + (start - block.offset), *at - start);
    return true;
}

static bool read_range(struct qfs_reader *reader, const struct reading *reading, uint64_t offset,
                       size_t size, GError **error)
{
    bool ok = true;

    reader->decoder.stays_on_cpu = !reading->keys;
    for (uint64_t at = offset; ok && at < offset + size;)
        ok = read_piece(reader, reading, &at, offset + size, error);
    return ok;
}

/*
 * The start of the last window that a range reaches, or 0 if it enters none. This needs no memory
 * of earlier reads, so it works for any number of streams on any thread.
 */
static uint64_t window_entered(uint64_t offset, size_t size)
{
    uint64_t start = (offset + size) / WINDOW * WINDOW;

    return start > offset ? start : 0;
}

void qfs_reader_request_ahead(const struct qfs_keyed_view *keyed, struct qfs_range range)
{
    uint64_t start = range.offset / WINDOW * WINDOW + WINDOW;
    uint64_t last = window_entered(range.offset, range.size);

    if (!qfs_lead_request(keyed->lead, keyed->view, range) && last)
        qfs_view_request_sources(
            keyed->view, (struct qfs_range){start + (uint64_t)2 * WINDOW, last - start + WINDOW});
}

static bool read_view(struct qfs_reader *reader, const struct qfs_keyed_view *keyed,
                      struct qfs_range range, bool is_direct, struct qfs_pieces *pieces,
                      GError **error)
{
    struct reading reading = {keyed->view, keyed->keys, range.size >= STREAMING_MIN};

    reading.caches_only_bands = is_direct && reading.is_stream &&
                                keyed->view->size > qfs_cache_capacity(reader->engine->cache);
    if (reading.is_stream)
        qfs_reader_request_ahead(keyed, range);
    use_scratch(reader, range.offset);

    bool ok = read_range(reader, &reading, range.offset, range.size, error);

    *pieces = (struct qfs_pieces){reader->iov, reader->iov_count};
    return ok;
}

bool qfs_reader_read(struct qfs_reader *reader, const struct qfs_keyed_view *keyed, uint64_t offset,
                     size_t size, struct qfs_pieces *pieces, GError **error)
{
    return read_view(reader, keyed, (struct qfs_range){offset, size}, false, pieces, error);
}

bool qfs_reader_read_direct(struct qfs_reader *reader, const struct qfs_keyed_view *keyed,
                            uint64_t offset, size_t size, struct qfs_pieces *pieces, GError **error)
{
    return read_view(reader, keyed, (struct qfs_range){offset, size}, true, pieces, error);
}

bool qfs_reader_fill(struct qfs_reader *reader, const struct qfs_view *view, uint64_t offset,
                     size_t size, void *buffer, GError **error)
{
    reader->buffer = buffer;
    reader->buffer_at = offset;

    bool ok = read_range(reader, &(struct reading){view}, offset, size, error);

    qfs_reader_release(reader);
    return ok;
}

bool qfs_reader_read_source(struct qfs_reader *reader, const struct qfs_source *source,
                            uint64_t offset, size_t size, struct qfs_pieces *pieces, GError **error)
{
    /* The kernel may cut a long read just short of a window. */
    uint64_t window = size >= STREAMING_MIN ? window_entered(offset, size + STREAMING_MIN) : 0;

    if (window && qfs_source_is_remote(source))
        qfs_source_request(source, window, MIN(2 * window, qfs_budget()->remote / 4));
    use_scratch(reader, offset);
    *pieces = (struct qfs_pieces){reader->iov, 1};
    return copy_source(reader, (struct qfs_span){source, offset}, offset, offset + size, error);
}
