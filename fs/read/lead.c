#include "fs/read/lead.h"

#include "codec/base/remote/memory.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"

#include <string.h>

enum {
    STEP = 4 << 20,
    /* The kernel's read-ahead may add so much to what a reader asks for. */
    SPILL = 4 << 20,
    /* A loader first touches the start of each tensor. One of these may come with the header. */
    STARTS_FOR_LOAD = 4,
    PAUSE_US = 5 * G_USEC_PER_SEC,
};

struct qfs_lead {
    pthread_mutex_t lock;
    bool is_known;      /* the sources have been looked at */
    uint64_t most;      /* see qfs_lead_most() */
    uint64_t largest;   /* the size of the largest tensor */
    uint64_t streamed;  /* how much has been read in this pass over the view */
    unsigned starts;    /* how often that has jumped to the start of a tensor */
    gint64 read_at;     /* a pause ends a pass */
    bool *is_requested; /* in this pass, for each step of the view */
};

static const struct qfs_extent *extent_at(const struct qfs_view *view, guint index)
{
    return &g_array_index(view->extents, struct qfs_extent, index);
}

static uint64_t stored_size(const struct qfs_extent *extent)
{
    const struct qfs_recipe *recipe = extent->recipe;
    uint64_t size = 0;

    for (int i = 0; i < QFS_OPERANDS_MAX && recipe->operands[i].source; i++)
        size += qfs_rate_offset(recipe->method.rates[i], recipe->values);
    return size * qfs_recipe_halves(recipe);
}

/* Half of the memory is for what lies ahead, and half for what may be needed once more. */
uint64_t qfs_lead_most(const struct qfs_view *view)
{
    uint64_t stored = 1;
    const struct qfs_source *source = qfs_view_first_source(view);

    if (!source || !qfs_source_is_remote(source))
        return 0;
    for (guint i = 0; i < view->extents->len; i++)
        stored += stored_size(extent_at(view, i));

    double share = MIN((double)qfs_remote_memory_capacity() / 2 / (double)stored, 1);

    return MAX((uint64_t)(share * (double)view->size), STEP);
}

static uint64_t largest_tensor(const struct qfs_view *view)
{
    uint64_t largest = 0;

    for (guint i = 0; i < view->tensors->len; i++)
        largest = MAX(largest, qfs_tensor_size(view->tensors->pdata[i], view->float_type));
    return largest;
}

struct qfs_lead *qfs_lead_new(void)
{
    struct qfs_lead *lead = g_new0(struct qfs_lead, 1);

    pthread_mutex_init(&lead->lock, NULL);
    return lead;
}

void qfs_lead_free(struct qfs_lead *lead)
{
    g_free(lead->is_requested);
    g_free(lead);
}

static void start_afresh(struct qfs_lead *lead, const struct qfs_view *view)
{
    lead->is_known = true;
    lead->most = qfs_lead_most(view);
    lead->streamed = lead->starts = 0;
    g_clear_pointer(&lead->is_requested, g_free);
    if (lead->most) {
        lead->largest = largest_tensor(view);
        lead->is_requested = g_try_new0(bool, qfs_size_divide_up(view->size, STEP));
    }
}

static void note_read(struct qfs_lead *lead, const struct qfs_view *view, struct qfs_range read)
{
    gint64 now = g_get_monotonic_time();

    if (lead->streamed > view->size || now - lead->read_at > PAUSE_US) {
        memset(lead->is_requested, 0, qfs_size_divide_up(view->size, STEP));
        lead->streamed = lead->starts = 0;
    }
    lead->read_at = now;
    lead->streamed += read.size;
    lead->starts += !lead->is_requested[read.offset / STEP] &&
                    qfs_view_find(view, read.offset + read.size - 1)->offset >= read.offset;
}

static bool is_load(const struct qfs_lead *lead)
{
    return lead->streamed > lead->largest + SPILL || lead->starts >= STARTS_FOR_LOAD;
}

static void request(struct qfs_lead *lead, const struct qfs_view *view, uint64_t start,
                    uint64_t end)
{
    for (uint64_t step = start / STEP; step * STEP < MIN(end, view->size); step++) {
        if (!lead->is_requested[step])
            qfs_view_request_sources(view, (struct qfs_range){step * STEP, STEP});
        lead->is_requested[step] = true;
    }
}

bool qfs_lead_request(struct qfs_lead *lead, const struct qfs_view *view, struct qfs_range read)
{
    QFS_LOCK_SCOPE(&lead->lock);

    /* Sources forget what was requested when they are closed. */
    if (!lead->is_known || (lead->most && !qfs_view_is_remote(view)))
        start_afresh(lead, view);
    if (!lead->is_requested)
        return false;
    if (read.offset + read.size <= g_bytes_get_size(view->header))
        return true;

    note_read(lead, view, read);

    uint64_t length = is_load(lead) ? lead->most : MIN(2 * lead->streamed, lead->most);
    /* A load that began at the front will come back for what it has skipped. */
    uint64_t start = lead->starts >= STARTS_FOR_LOAD && read.offset < length ? 0 : read.offset;

    request(lead, view, start, read.offset + read.size + length);
    return true;
}
