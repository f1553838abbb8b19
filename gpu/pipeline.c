#include "gpu/pipeline.h"

#include "gpu/probe.h"

#include <assert.h>
#include <string.h>

static_assert(QFS_PIPELINE_BATCH_JOBS * sizeof(struct qfs_entry) + QFS_LINE + QFS_JOB_INPUT_MAX +
                      QFS_JOB_VALUES_MAX * sizeof(float) <=
                  QFS_PIPELINE_BATCH_BYTES,
              "an empty batch must have room for any job");

/* A batch that a caller has submitted, and the tasks that it stands for. */
struct flight {
    struct qfs_batch *batch;
    const struct qfs_task *tasks;
};

void qfs_tasks_run_on_cpu(const struct qfs_cpu_level *cpu, const struct qfs_task *tasks,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        qfs_cpu_run(cpu, tasks[i].job, tasks[i].input, tasks[i].output);
}

bool qfs_pipeline_init(struct qfs_pipeline *pipeline, const struct qfs_backend *backend, int index,
                       const struct qfs_cpu_level *cpu, struct qfs_fault *fault)
{
    *pipeline = (struct qfs_pipeline){.backend = backend, .cpu = cpu, .index = index};
    for (size_t i = 0; i < QFS_PIPELINE_BATCHES; i++) {
        if (!qfs_batch_init(&pipeline->batches[i], backend, QFS_PIPELINE_BATCH_BYTES,
                            QFS_PIPELINE_BATCH_JOBS, fault))
            return false;
    }
    return true;
}

static struct qfs_batch *take_batch(struct qfs_pipeline *pipeline)
{
    for (size_t i = 0; i < QFS_PIPELINE_BATCHES; i++) {
        if (!atomic_exchange(&pipeline->taken[i], true))
            return &pipeline->batches[i];
    }
    return NULL;
}

static atomic_bool *trust_in(struct qfs_pipeline *pipeline, const struct qfs_job *job)
{
    return &pipeline->trusted[job->method.kernel][job->output];
}

/* Submits as many tasks as fit, up to the first of a kernel yet to be tested. Returns how many. */
static size_t take_off(struct qfs_pipeline *pipeline, struct flight flight, size_t count,
                       struct qfs_fault *fault)
{
    const struct qfs_task *tasks = flight.tasks;
    size_t added = 0;

    if (!atomic_load(trust_in(pipeline, tasks->job)) &&
        qfs_probe_kernel(flight.batch, pipeline->cpu, tasks->job, fault))
        atomic_store(trust_in(pipeline, tasks->job), true);
    qfs_batch_clear(flight.batch);
    while (added < count && atomic_load(trust_in(pipeline, tasks[added].job)) &&
           qfs_batch_add(flight.batch, tasks[added].job, tasks[added].input))
        added++;
    if (!fault->kind)
        (void)qfs_batch_submit(flight.batch, fault);
    return added;
}

/* Completes a flight's tasks. Returns how many bytes came from the GPU. */
static uint64_t land(struct qfs_pipeline *pipeline, struct flight flight, struct qfs_fault *fault)
{
    uint64_t bytes = 0;

    if (!qfs_batch_wait(flight.batch, fault) || fault->kind) {
        /* The batch stays taken, since the card might yet write to it. */
        qfs_tasks_run_on_cpu(pipeline->cpu, flight.tasks, flight.batch->count);
        return 0;
    }
    for (uint32_t i = 0; i < flight.batch->count; i++) {
        size_t size = qfs_job_output_size(flight.tasks[i].job);

        memcpy(flight.tasks[i].output, qfs_batch_task(flight.batch, i).output, size);
        bytes += size;
    }
    atomic_store(&pipeline->taken[flight.batch - pipeline->batches], false);
    return bytes;
}

uint64_t qfs_pipeline_run(struct qfs_pipeline *pipeline, const struct qfs_task *tasks, size_t count,
                          struct qfs_fault *fault)
{
    struct flight flights[QFS_PIPELINE_DEPTH];
    size_t started = 0;
    size_t landed = 0;
    size_t next = 0;
    uint64_t bytes = 0;

    (void)pipeline->backend->attach(pipeline->index, fault);
    while (next < count || landed < started) {
        bool may_start = !fault->kind && next < count && started - landed < QFS_PIPELINE_DEPTH;
        struct flight flight = {may_start ? take_batch(pipeline) : NULL, tasks + next};

        if (flight.batch) {
            next += take_off(pipeline, flight, count - next, fault);
            flights[started++ % QFS_PIPELINE_DEPTH] = flight;
        } else if (landed < started) {
            bytes += land(pipeline, flights[landed++ % QFS_PIPELINE_DEPTH], fault);
        } else {
            qfs_tasks_run_on_cpu(pipeline->cpu, &tasks[next++], 1);
        }
    }
    return bytes;
}
