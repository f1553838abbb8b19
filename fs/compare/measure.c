#include "fs/compare/measure.h"

#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"
#include "fs/compare/floats.h"
#include "fs/output/progress.h"

#include <math.h>
#include <string.h>

enum {
    /* Both sides of a slice, and what they are decoded from, stay in the processor's cache. */
    SLICE_VALUES = 32 * 1024,
    /* A thread takes so many at once, so that few threads wait for one band. */
    STEP_VALUES = 64 * SLICE_VALUES,
    /* Each may hold tens of MiB of both sides in the operand cache, so more could pass 256 MiB. */
    THREADS_FOR_REARRANGED = 4,
};

struct measuring {
    GArray *pairs;
    const struct qfs_opened *const *models;
    struct qfs_engine *engine;
    uint64_t *first_steps; /* by pair, and one for the end */

    pthread_mutex_t lock;
    struct qfs_progress progress;
    uint64_t done;
};

/* Each thread has a set of these. */
struct buffers {
    _Alignas(QFS_SLICE_ALIGNMENT) float values[QFS_SIDES][SLICE_VALUES];
    struct qfs_floats *floats;
};

struct findings {
    struct qfs_loss loss;
    uint64_t incomparable;
};

/* Zeroes both sides wherever either is not finite. Returns how many of those were unequal. */
static uint64_t clear_non_finite(float *a, float *b, size_t count)
{
    uint64_t unequal = 0;

    for (size_t i = 0; i < count; i++) {
        if (!isfinite(a[i]) || !isfinite(b[i])) {
            unequal += a[i] != b[i] && !(isnan(a[i]) && isnan(b[i]));
            a[i] = b[i] = 0;
        }
    }
    return unequal;
}

static bool compare_floats(const struct measuring *measuring, const struct qfs_pair *pair,
                           uint64_t first, uint64_t end, struct buffers *buffers,
                           struct findings *findings, GError **error)
{
    float *a = buffers->values[QFS_ORIGINAL];
    float *b = buffers->values[QFS_OTHER];

    for (uint64_t at = first; at < end; at += SLICE_VALUES) {
        size_t count = MIN(SLICE_VALUES, end - at);

        for (int side = 0; side < QFS_SIDES; side++) {
            if (!qfs_floats_read(buffers->floats, measuring->models[side]->keyed,
                                 pair->offsets[side], pair->tensors[side], at, count,
                                 buffers->values[side], error))
                return qfs_source_blame(qfs_sources_first_present(measuring->models[side]->sources),
                                        error);
        }

        struct qfs_loss loss = qfs_loss_measure(measuring->engine->cpu, a, b, count);

        if (!isfinite(loss.noise)) {
            findings->incomparable += clear_non_finite(a, b, count);
            loss = qfs_loss_measure(measuring->engine->cpu, a, b, count);
        }
        findings->loss.signal += loss.signal;
        findings->loss.noise += loss.noise;
    }
    return true;
}

static bool compare_bytes(const struct measuring *measuring, const struct qfs_pair *pair,
                          uint64_t first, uint64_t end, struct buffers *buffers,
                          struct findings *findings, GError **error)
{
    const struct qfs_dtype *type = pair->tensors[QFS_ORIGINAL]->fixed_type;
    const char *a = (const char *)buffers->values[QFS_ORIGINAL];
    const char *b = (const char *)buffers->values[QFS_OTHER];
    size_t width = type->block_bytes;
    size_t most = sizeof buffers->values[0] / width * width;
    uint64_t stop = end / type->block_values * width;

    for (uint64_t at = first / type->block_values * width; at < stop; at += most) {
        size_t size = MIN(most, stop - at);

        for (int side = 0; side < QFS_SIDES; side++) {
            if (!qfs_floats_copy(buffers->floats, measuring->models[side]->keyed,
                                 (struct qfs_range){pair->offsets[side] + at, size},
                                 buffers->values[side], error))
                return false;
        }
        if (memcmp(a, b, size) == 0)
            continue;
        for (size_t i = 0; i < size; i += width)
            findings->incomparable += memcmp(a + i, b + i, width) != 0;
    }
    return true;
}

/* Progress counts the original's stored bytes. */
static uint64_t stored_before(const struct qfs_pair *pair, uint64_t at)
{
    return at ? (uint64_t)((double)at / (double)qfs_pair_values(pair) *
                           (double)pair->tensors[QFS_ORIGINAL]->stored_size)
              : 0;
}

static int compare_step(const void *index, const void *element)
{
    const uint64_t *first = element;

    return *(const uint64_t *)index < first[0] ? -1 : *(const uint64_t *)index >= first[1];
}

static bool step(void *context, void *buffers, uint64_t index, GError **error)
{
    struct measuring *measuring = context;
    const uint64_t *first_step = bsearch(&index, measuring->first_steps, measuring->pairs->len,
                                         sizeof *first_step, compare_step);
    struct qfs_pair *pair =
        &g_array_index(measuring->pairs, struct qfs_pair, first_step - measuring->first_steps);
    uint64_t first = (index - *first_step) * STEP_VALUES;
    uint64_t end = MIN(first + STEP_VALUES, qfs_pair_values(pair));
    struct findings findings = {0};

    if (!(pair->match == QFS_MATCH_BYTES ? compare_bytes : compare_floats)(
            measuring, pair, first, end, buffers, &findings, error))
        return false;

    QFS_LOCK_SCOPE(&measuring->lock);

    qfs_loss_sum_add(&pair->sum, findings.loss);
    pair->incomparable += findings.incomparable;
    measuring->done += stored_before(pair, end) - stored_before(pair, first);
    qfs_progress_update(&measuring->progress, measuring->done);
    return true;
}

static void *buffers_new(void *context)
{
    struct buffers *buffers = g_aligned_alloc(1, sizeof *buffers, QFS_SLICE_ALIGNMENT);

    buffers->floats = qfs_floats_new(((struct measuring *)context)->engine);
    return buffers;
}

static void buffers_free(void *buffers)
{
    qfs_floats_free(((struct buffers *)buffers)->floats);
    g_aligned_free(buffers);
}

static bool needs_operand_cache(const struct qfs_view *view)
{
    for (guint i = 0; i < view->extents->len; i++) {
        const struct qfs_recipe *recipe = g_array_index(view->extents, struct qfs_extent, i).recipe;
        const struct qfs_derived *codes = recipe->operands[0].derived;

        if (recipe->transposed_from || (codes && codes->cached_bytes))
            return true;
    }
    return false;
}

static unsigned threads_for(const struct qfs_opened *const models[QFS_SIDES], unsigned most)
{
    return needs_operand_cache(models[QFS_ORIGINAL]->keyed->view) ||
                   needs_operand_cache(models[QFS_OTHER]->keyed->view)
               ? MIN(most, THREADS_FOR_REARRANGED)
               : most;
}

bool qfs_pairs_measure(GArray *pairs, const struct qfs_opened *const models[QFS_SIDES],
                       struct qfs_engine *engine, GError **error)
{
    g_autofree uint64_t *first_steps = g_new0(uint64_t, pairs->len + 1);
    uint64_t total = 0;

    for (guint i = 0; i < pairs->len; i++) {
        const struct qfs_pair *pair = &g_array_index(pairs, struct qfs_pair, i);

        first_steps[i + 1] =
            first_steps[i] + qfs_size_divide_up(qfs_pair_values(pair), STEP_VALUES);
        total += stored_before(pair, qfs_pair_values(pair));
    }

    struct measuring measuring = {
        pairs, models, engine, first_steps, PTHREAD_MUTEX_INITIALIZER, qfs_progress_begin(total)};
    bool ok = qfs_parallel_for(
        &(struct qfs_parallel_loop){first_steps[pairs->len], threads_for(models, engine->threads),
                                    &measuring, step, buffers_new, buffers_free},
        error);

    qfs_progress_end(&measuring.progress, measuring.done);
    return ok;
}
