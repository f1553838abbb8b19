#include "fs/read/whole_view.h"

#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"
#include "codec/view/block.h"
#include "fs/memory/budget.h"
#include "fs/memory/processors.h"
#include "fs/read/card_share.h"
#include "fs/read/lead.h"
#include "fs/read/pace.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum {
    /* The disk reads the sources of so much of the view ahead, and is asked in such steps. */
    LEAD_MIN = 128 << 20,
    LEAD_STEP = 8 << 20,
    HUGE_PAGE = 2 << 20,
    /* What CUDA, the batches and the buffers may take of the host's memory. */
    CARD_MEMORY = 1 << 30,
};

/* How far --device auto has got with the card. */
enum trial {
    ALONE,
    CLAIMED,
    JOINED,
    OVER,
};

struct run {
    const struct qfs_whole_view *whole;
    int64_t began;
    uint64_t lead;
    bool is_on_trial; /* a card is used if it pays */

    pthread_mutex_t lock;
    uint64_t cursor;    /* where the next share begins */
    uint64_t requested; /* how far the disk has been asked */
    enum trial trial;
    struct qfs_pace pace, alone, joined;
};

/* Each thread's own. */
struct worker {
    struct run *run;
    struct qfs_reader *reader;
    char *buffer;
    size_t buffer_size;
    struct rusage usage;
};

/* Beside a long block, several multiples of the share size have the same boundary. */
static uint64_t cpu_share_end(const struct qfs_whole_view *whole, uint64_t start)
{
    uint64_t end = start;

    for (uint64_t i = start / whole->share_size + 1; end <= start; i++)
        end = qfs_block_boundary(whole->view, i * whole->share_size);
    return end;
}

/* It is empty if none is left. Also gives the range whose sources are to be asked for. */
static struct qfs_range take_share(struct run *run, bool for_card, struct qfs_range *ahead)
{
    const struct qfs_whole_view *whole = run->whole;
    QFS_LOCK_SCOPE(&run->lock);
    uint64_t start = run->cursor;

    if (start < whole->view->size)
        run->cursor = for_card ? qfs_card_share_end(whole->view, start, !whole->memory)
                               : cpu_share_end(whole, start);

    uint64_t wanted = MAX((run->cursor + run->lead) / LEAD_STEP * LEAD_STEP, run->requested);

    *ahead = (struct qfs_range){run->requested, wanted - run->requested};
    run->requested = wanted;
    return (struct qfs_range){start, run->cursor - start};
}

static void stop(struct run *run)
{
    QFS_LOCK_SCOPE(&run->lock);

    run->cursor = run->whole->view->size;
}

static char *memory_for(struct worker *worker, struct qfs_range share)
{
    if (worker->run->whole->memory)
        return worker->run->whole->memory + share.offset;
    if (share.size > worker->buffer_size) {
        g_aligned_free(worker->buffer);
        worker->buffer_size = qfs_size_round_up(share.size, HUGE_PAGE);
        worker->buffer = g_aligned_alloc(1, worker->buffer_size, HUGE_PAGE);
        madvise(worker->buffer, worker->buffer_size, MADV_HUGEPAGE);
    }
    return worker->buffer;
}

static int64_t microseconds_between(struct timeval from, struct timeval to)
{
    return (to.tv_sec - from.tv_sec) * G_USEC_PER_SEC + to.tv_usec - from.tv_usec;
}

/* Notes a share that is done, and moves the trial on. Returns true once, if the card has lost. */
static bool weigh_card(struct worker *worker, uint64_t size, bool was_on_card)
{
    struct run *run = worker->run;
    struct rusage before = worker->usage;

    getrusage(RUSAGE_THREAD, &worker->usage);

    QFS_LOCK_SCOPE(&run->lock);
    struct qfs_pace *pace = &run->pace;

    pace->elapsed = g_get_monotonic_time() - run->began;
    pace->done += size;
    pace->user_time += microseconds_between(before.ru_utime, worker->usage.ru_utime);
    pace->system_time += microseconds_between(before.ru_stime, worker->usage.ru_stime);
    if (run->trial == JOINED && qfs_pace_has_slowed(&run->alone, &run->joined, pace)) {
        run->trial = OVER;
        return true;
    }
    if (run->trial == CLAIMED && was_on_card) {
        run->trial = JOINED;
        run->joined = *pace;
    }
    if (run->trial <= CLAIMED &&
        qfs_gpu_claim(run->whole->engine->gpu, run->whole, qfs_pace_gain_ms(pace)) &&
        run->trial == ALONE) {
        run->trial = CLAIMED;
        run->alone = *pace;
    }
    return false;
}

/* Puts the batch back, if there is one. */
static bool do_share(struct worker *worker, struct qfs_batch *batch, struct qfs_range share,
                     GError **error)
{
    const struct qfs_whole_view *whole = worker->run->whole;
    struct qfs_engine *engine = whole->engine;
    char *memory = memory_for(worker, share);

    if (batch
            ? !qfs_card_share_fill(engine, batch, worker->reader, whole->view, share, memory, error)
            : !qfs_reader_fill(worker->reader, whole->view, share.offset, share.size, memory,
                               error)) {
        whole->deliver(whole->context, share, NULL, NULL);
        return false;
    }
    if (!whole->deliver(whole->context, share, memory, error))
        return false;
    if (worker->run->is_on_trial && weigh_card(worker, share.size, batch != NULL))
        qfs_gpu_unclaim(engine->gpu, whole, true);
    return true;
}

static bool work(void *context, void *unused, uint64_t index, GError **error)
{
    struct run *run = context;
    struct qfs_engine *engine = run->whole->engine;
    g_autoptr(qfs_reader) reader = qfs_reader_new(engine, 0);
    struct worker worker = {run, reader};
    bool ok = true;

    getrusage(RUSAGE_THREAD, &worker.usage);
    while (ok) {
        struct qfs_batch *batch = engine->gpu ? qfs_gpu_batch_get(engine->gpu, run->whole) : NULL;
        struct qfs_range ahead;
        struct qfs_range share = take_share(run, batch != NULL, &ahead);

        if (share.size == 0) {
            if (batch)
                qfs_gpu_batch_put(engine->gpu, batch);
            break;
        }
        qfs_view_request_sources(run->whole->view, ahead);
        ok = do_share(&worker, batch, share, error);
    }
    if (!ok)
        stop(run);
    g_aligned_free(worker.buffer);
    return ok;
}

bool qfs_whole_view_decode(const struct qfs_whole_view *whole, GError **error)
{
    struct qfs_engine *engine = whole->engine;
    uint64_t size = whole->view->size;
    unsigned processors = qfs_processors_count("");
    uint64_t remote_lead = qfs_lead_most(whole->view);
    struct run run = {
        .whole = whole,
        .began = g_get_monotonic_time(),
        .lead = remote_lead ? remote_lead + LEAD_STEP : MAX(LEAD_MIN, whole->share_size),
        .requested = remote_lead,
        .is_on_trial = engine->device == QFS_DEVICE_AUTO &&
                       qfs_free_memory_check(qfs_budget_spare(), CARD_MEMORY, NULL),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .pace = {size, MIN(engine->threads, processors), QFS_GPU_BATCHES},
    };
    struct qfs_parallel_loop loop = {
        MIN(engine->threads, qfs_size_divide_up(size, whole->share_size)), engine->threads, &run,
        work};

    qfs_view_request_sources(whole->view, (struct qfs_range){0, remote_lead});

    bool ok = qfs_parallel_for(&loop, error);

    if (engine->gpu)
        qfs_gpu_unclaim(engine->gpu, whole, false);
    return ok;
}
