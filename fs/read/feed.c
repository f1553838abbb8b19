#include "fs/read/feed.h"

#include "codec/tensor/fetch.h"

enum {
    JOBS_MAX = 64,
    /* Only a GPU's batches reach past the first job's share, so most of this is never touched. */
    INPUTS_SIZE = 2 * QFS_JOB_INPUT_MAX,
};

struct qfs_feed {
    struct qfs_engine *engine;
    bool for_gpu;
    size_t count;
    struct qfs_job jobs[JOBS_MAX];
    struct qfs_task tasks[JOBS_MAX];
    struct qfs_slot *claims[JOBS_MAX];
    char *inputs;
    size_t inputs_used;
};

struct qfs_feed *qfs_feed_new(struct qfs_engine *engine)
{
    struct qfs_feed *feed = g_new0(struct qfs_feed, 1);

    feed->engine = engine;
    feed->inputs = g_aligned_alloc(1, INPUTS_SIZE, QFS_SLICE_ALIGNMENT);
    return feed;
}

void qfs_feed_free(struct qfs_feed *feed)
{
    g_aligned_free(feed->inputs);
    g_free(feed);
}

bool qfs_feed_begin(struct qfs_feed *feed, size_t output_bytes)
{
    feed->for_gpu = qfs_engine_prefers_gpu(feed->engine, output_bytes);
    return feed->for_gpu;
}

void *qfs_feed_fetch(struct qfs_feed *feed, const struct qfs_recipe *recipe, uint64_t at,
                     const struct qfs_job *job, GError **error)
{
    if (feed->inputs_used + job->input_size > INPUTS_SIZE)
        qfs_feed_run(feed);

    void *input = feed->inputs + feed->inputs_used;

    feed->engine->source_bytes += job->input_size;
    return qfs_recipe_fetch(recipe, at, job, &feed->engine->stage.stage, input, error) ? input
                                                                                       : NULL;
}

void qfs_feed_add(struct qfs_feed *feed, const struct qfs_job *job, const void *input, void *output,
                  struct qfs_slot *claim)
{
    size_t i = feed->count++;

    feed->jobs[i] = *job;
    feed->tasks[i] = (struct qfs_task){&feed->jobs[i], input, output};
    feed->claims[i] = claim;
    feed->inputs_used = (size_t)((const char *)input - feed->inputs) + job->input_size;
    if (!feed->for_gpu || feed->count == JOBS_MAX)
        qfs_feed_run(feed);
}

void qfs_feed_run(struct qfs_feed *feed)
{
    qfs_engine_decode(feed->engine, feed->tasks, feed->count, feed->for_gpu);
    for (size_t i = 0; i < feed->count; i++) {
        if (feed->claims[i])
            qfs_cache_publish(feed->engine->cache, feed->claims[i]);
    }
    feed->count = 0;
    feed->inputs_used = 0;
}
