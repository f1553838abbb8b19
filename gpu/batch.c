#include "gpu/batch.h"

#include <string.h>

static const uint32_t parts_of_unit[QFS_KERNEL_COUNT] = {
#define KERNEL_PARTS(name, function, unit_values, parts, ...) parts,
    QFS_KERNEL_LIST(KERNEL_PARTS)
#undef KERNEL_PARTS
};

static size_t whole_lines(size_t size)
{
    return (size + QFS_LINE - 1) / QFS_LINE * QFS_LINE;
}

static struct qfs_entry *entry_at(const struct qfs_batch *batch, uint32_t index)
{
    return (struct qfs_entry *)batch->stream.host + index;
}

bool qfs_batch_init(struct qfs_batch *batch, const struct qfs_backend *backend, size_t size,
                    uint32_t capacity, struct qfs_fault *fault)
{
    *batch = (struct qfs_batch){.backend = backend, .size = size, .capacity = capacity};
    qfs_batch_clear(batch);
    return backend->stream_new(&batch->stream, size, fault);
}

void qfs_batch_clear(struct qfs_batch *batch)
{
    batch->count = 0;
    batch->inputs_end = whole_lines(batch->capacity * sizeof(struct qfs_entry));
    batch->outputs_start = batch->size;
}

bool qfs_batch_add(struct qfs_batch *batch, const struct qfs_job *job, const void *input)
{
    size_t output_size = whole_lines(qfs_job_output_size(job));

    if (batch->count == batch->capacity ||
        batch->inputs_end + job->input_size + output_size > batch->outputs_start)
        return false;
    batch->outputs_start -= output_size;
    *entry_at(batch, batch->count++) = (struct qfs_entry){
        .job = *job,
        .input_line = (uint32_t)(batch->inputs_end / QFS_LINE),
        .output_line = (uint32_t)(batch->outputs_start / QFS_LINE),
    };
    memcpy(batch->stream.host + batch->inputs_end, input, job->input_size);
    batch->inputs_end += job->input_size;
    return true;
}

/* The launch for an entry and for all the like ones that follow it. */
static struct qfs_launch plan_launch(const struct qfs_batch *batch, uint32_t first)
{
    const struct qfs_job *leader = &entry_at(batch, first)->job;
    struct qfs_launch launch = {
        .kernel = leader->method.kernel, .output = leader->output, .first_entry = first};
    uint32_t units = 1; /* CUDA refuses an empty grid */

    for (; first + launch.rows < batch->count; launch.rows++) {
        const struct qfs_job *job = &entry_at(batch, first + launch.rows)->job;

        if (job->method.kernel != launch.kernel || job->output != launch.output)
            break;
        units = job->units > units ? job->units : units;
    }
    uint32_t threads = units * parts_of_unit[launch.kernel] * QFS_RUN_THREADS;

    launch.row_blocks = (threads + QFS_BLOCK_THREADS - 1) / QFS_BLOCK_THREADS;
    return launch;
}

bool qfs_batch_launch(const struct qfs_batch *batch, struct qfs_fault *fault)
{
    for (uint32_t first = 0; first < batch->count;) {
        struct qfs_launch launch = plan_launch(batch, first);

        if (!batch->backend->launch(&batch->stream, &launch, fault))
            return false;
        first += launch.rows;
    }
    return true;
}

bool qfs_batch_submit(const struct qfs_batch *batch, struct qfs_fault *fault)
{
    return batch->backend->upload(&batch->stream, 0, batch->inputs_end, fault) &&
           qfs_batch_launch(batch, fault) &&
           batch->backend->download(&batch->stream, batch->outputs_start,
                                    batch->size - batch->outputs_start, fault);
}

bool qfs_batch_wait(const struct qfs_batch *batch, struct qfs_fault *fault)
{
    return batch->backend->wait(&batch->stream, fault);
}

struct qfs_task qfs_batch_task(const struct qfs_batch *batch, uint32_t index)
{
    const struct qfs_entry *entry = entry_at(batch, index);

    return (struct qfs_task){
        .job = &entry->job,
        .input = batch->stream.host + entry->input_line * QFS_LINE,
        .output = batch->stream.host + entry->output_line * QFS_LINE,
    };
}
