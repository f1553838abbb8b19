#include "fs/read/job_batch.h"

#include "codec/tensor/band_fetch.h"
#include "codec/tensor/fetch.h"

enum {
    JOBS_MAX = 64,
    /* Only a GPU's batches reach past the first job's share, so most of this is never touched. */
    INPUTS_SIZE = QFS_TILE_INPUT_MAX,
};

struct qfs_job_batch {
    struct qfs_engine *engine;
    bool for_gpu;
    size_t count;
    struct qfs_job jobs[JOBS_MAX];
    struct qfs_task tasks[JOBS_MAX];
    struct qfs_slot *slots[JOBS_MAX]; /* to be published; NULL for a job that has none */
    char *inputs;
    size_t inputs_used;
    void *tile;
};

struct qfs_job_batch *qfs_job_batch_new(struct qfs_engine *engine)
{
    struct qfs_job_batch *batch = g_new0(struct qfs_job_batch, 1);

    batch->engine = engine;
    batch->inputs = g_aligned_alloc(1, INPUTS_SIZE, QFS_SLICE_ALIGNMENT);
    batch->tile = g_aligned_alloc(QFS_TILE_VALUES_MAX, sizeof(float), QFS_SLICE_ALIGNMENT);
    return batch;
}

void qfs_job_batch_free(struct qfs_job_batch *batch)
{
    g_aligned_free(batch->tile);
    g_aligned_free(batch->inputs);
    g_free(batch);
}

bool qfs_job_batch_begin(struct qfs_job_batch *batch, size_t output_bytes)
{
    batch->for_gpu = qfs_engine_prefers_gpu(batch->engine, output_bytes);
    return batch->for_gpu;
}

const void *qfs_job_batch_fetch(struct qfs_job_batch *batch, const struct qfs_recipe *recipe,
                                uint64_t at, const struct qfs_job *job, GError **error)
{
    if (batch->inputs_used + job->input_size > INPUTS_SIZE)
        qfs_job_batch_run(batch);

    struct qfs_engine *engine = batch->engine;
    void *input = batch->inputs + batch->inputs_used;

    engine->source_bytes += job->input_size;
    return qfs_recipe_fetch(recipe, at, job, &engine->operands.derived, input, error) ? input
                                                                                      : NULL;
}

void qfs_job_batch_add(struct qfs_job_batch *batch, const struct qfs_job *job, const void *input,
                       void *output)
{
    size_t i = batch->count++;

    batch->jobs[i] = *job;
    batch->tasks[i] = (struct qfs_task){&batch->jobs[i], input, output};
    batch->slots[i] = NULL;
    batch->inputs_used = (size_t)((const char *)input - batch->inputs) + job->input_size;
    if (!batch->for_gpu || batch->count == JOBS_MAX)
        qfs_job_batch_run(batch);
}

void qfs_job_batch_publish(struct qfs_job_batch *batch, struct qfs_slot *slot)
{
    if (batch->count > 0)
        batch->slots[batch->count - 1] = slot;
    else
        qfs_slot_publish(slot);
}

void qfs_job_batch_run(struct qfs_job_batch *batch)
{
    qfs_engine_decode(batch->engine, batch->tasks, batch->count, batch->for_gpu);
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->slots[i])
            qfs_slot_publish(batch->slots[i]);
    }
    batch->count = 0;
    batch->inputs_used = 0;
}

bool qfs_job_batch_run_band(struct qfs_job_batch *batch, const struct qfs_band *band,
                            const void *input, struct qfs_band_target target, GError **error)
{
    struct qfs_engine *engine = batch->engine;

    qfs_job_batch_run(batch);
    for (size_t tile = 0; tile < band->tiles; tile++) {
        if (!input &&
            !qfs_band_fetch_tile(band, tile, &engine->operands.derived, batch->inputs, error))
            return false;
        qfs_band_decode_tile(
            band, tile, input ? (const char *)input + tile * band->tile_input_size : batch->inputs,
            engine->cpu, batch->tile, target);
    }
    engine->source_bytes += band->input_size;
    engine->decoded_bytes += qfs_band_size(band);
    return true;
}
