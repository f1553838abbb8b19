#include "fs/ahead/forecast.h"

#include "codec/base/size.h"

#include <string.h>

enum {
    CHUNK = QFS_AHEAD_CHUNK,
    STREAMS = 32,
    /* A read is followed by up to two windows of the kernel's, which say nothing of its reader. */
    SPILL = 2 * QFS_KERNEL_WINDOW,
    /* The kernel skips pages brought in for it, and so can end four windows past its reader. */
    OVERRUN = 6 * QFS_KERNEL_WINDOW,
    /* Reads this close count as adjacent: a tensor-parallel rank skips most of each row. */
    STRIDE_MAX = 256 << 10,
    READS_FOR_STREAM = 4,
    TENSORS_FOR_LOAD = 8,
    LEAD_MAX = 128 << 20,
    TRIPWIRE_CHUNKS = 8,
    /* A multiple of any page size. */
    TRIPWIRE_SIZE = 64 << 10,
};

struct stream {
    uint64_t start, end; /* of what its reader has asked for */
    uint64_t fence;      /* the end of the tensor in which it became a stream */
    unsigned reads;
    size_t next, limit; /* chunks still to bring in */
};

struct qfs_forecast {
    const struct qfs_view *view;
    uint64_t room;
    size_t chunks;
    struct stream streams[STREAMS]; /* the one that was read last comes first */

    const struct qfs_tensor *wanted[TENSORS_FOR_LOAD];
    unsigned wanted_count;
    bool *taken;  /* by chunk, during a whole load; otherwise NULL */
    size_t sweep; /* every chunk before it is taken */
};

struct qfs_forecast *qfs_forecast_new(const struct qfs_view *view, uint64_t room)
{
    struct qfs_forecast *forecast = g_new0(struct qfs_forecast, 1);

    forecast->view = view;
    forecast->room = room;
    forecast->chunks = qfs_size_divide_up(view->size, CHUNK);
    return forecast;
}

void qfs_forecast_free(struct qfs_forecast *forecast)
{
    g_free(forecast->taken);
    g_free(forecast);
}

static bool is_announced(const struct qfs_forecast *forecast)
{
    return forecast->wanted_count == TENSORS_FOR_LOAD;
}

static void want(struct qfs_forecast *forecast, const struct qfs_tensor *tensor)
{
    if (is_announced(forecast))
        return;
    for (unsigned i = 0; i < forecast->wanted_count; i++) {
        if (forecast->wanted[i] == tensor)
            return;
    }
    forecast->wanted[forecast->wanted_count++] = tensor;
    if (is_announced(forecast) && forecast->view->size <= forecast->room) {
        forecast->taken = g_new0(bool, forecast->chunks);
        forecast->sweep = 0;
    }
}

static bool continues(const struct stream *stream, struct qfs_range read)
{
    uint64_t reach = MAX(stream->end, (uint64_t)stream->next * CHUNK);

    /* Several threads serve the kernel's requests, so they can arrive a little out of order. */
    return stream->reads > 0 && read.offset + read.size + SPILL >= stream->end &&
           read.offset + read.size + STRIDE_MAX >= stream->start &&
           read.offset <= reach + STRIDE_MAX;
}

/* Moves the stream that a read continues to the front, or starts one in place of the oldest. */
static struct stream *stream_of(struct qfs_forecast *forecast, struct qfs_range read)
{
    struct stream *streams = forecast->streams;
    size_t i = 0;

    while (i < STREAMS && !continues(&streams[i], read))
        i++;

    struct stream stream = i < STREAMS ? streams[i] : (struct stream){.start = read.offset};

    memmove(streams + 1, streams, MIN(i, STREAMS - 1) * sizeof *streams);
    stream.end = MAX(stream.end, read.offset + read.size);
    stream.reads++;
    streams[0] = stream;
    return streams;
}

/* Where a stream's lead ends. One that may be reading a single tensor does not run past it. */
static uint64_t lead_end(const struct qfs_forecast *forecast, const struct stream *stream)
{
    uint64_t lead = MIN(2 * (stream->end - stream->start) + (uint64_t)2 * CHUNK, LEAD_MAX);
    uint64_t end = stream->end + MIN(lead, forecast->room / STREAMS);

    if (forecast->taken)
        return forecast->view->size;
    return MIN(end, stream->end <= stream->fence + OVERRUN ? stream->fence : forecast->view->size);
}

bool qfs_forecast_is_evidence(const struct qfs_view *view, struct qfs_range read)
{
    return read.offset >= g_bytes_get_size(view->header) + SPILL;
}

bool qfs_forecast_note(struct qfs_forecast *forecast, struct qfs_range read)
{
    const struct qfs_extent *extent = qfs_view_find(forecast->view, read.offset + read.size - 1);
    struct stream *stream = stream_of(forecast, read);
    bool is_stream = stream->reads >= READS_FOR_STREAM;

    if (is_stream && !stream->fence)
        stream->fence = extent->offset + extent->size;
    if (is_stream || extent->offset >= read.offset)
        want(forecast, extent->tensor);
    if (!is_stream && !forecast->taken)
        return false;
    stream->next = MAX(stream->next, stream->end / CHUNK);
    stream->limit = qfs_size_divide_up(lead_end(forecast, stream), CHUNK);
    return stream->next < stream->limit || forecast->taken;
}

/* Pages may be evicted afterwards, and another load must then be announced afresh. */
static void end_load(struct qfs_forecast *forecast)
{
    g_clear_pointer(&forecast->taken, g_free);
    memset(forecast->streams, 0, sizeof forecast->streams);
    forecast->wanted_count = 0;
}

/* Returns the number of chunks if nothing is due. */
static size_t next_chunk(struct qfs_forecast *forecast)
{
    const bool *taken = forecast->taken;

    /* A remote store is fetched once, from front to back, wherever the readers are. */
    size_t streams = taken && qfs_view_is_remote(forecast->view) ? 0 : STREAMS;

    for (struct stream *stream = forecast->streams; stream < forecast->streams + streams;
         stream++) {
        while (taken && stream->next < stream->limit && taken[stream->next])
            stream->next++;
        if (stream->next < stream->limit)
            return stream->next++;
    }
    while (taken && forecast->sweep < forecast->chunks && taken[forecast->sweep])
        forecast->sweep++;
    return taken ? forecast->sweep : forecast->chunks;
}

bool qfs_forecast_take(struct qfs_forecast *forecast, struct qfs_range *range)
{
    size_t chunk = next_chunk(forecast);

    if (chunk == forecast->chunks) {
        if (forecast->taken)
            end_load(forecast);
        return false;
    }
    range->offset = (uint64_t)chunk * CHUNK;
    range->size = MIN(CHUNK, forecast->view->size - range->offset);
    if (forecast->taken)
        forecast->taken[chunk] = true;
    else if (range->size == CHUNK && chunk % TRIPWIRE_CHUNKS == TRIPWIRE_CHUNKS - 1)
        range->size -= TRIPWIRE_SIZE;
    return true;
}
