#include "gpu/batch.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TABLE_BYTES = QFS_BATCH_JOBS * sizeof(struct qfs_grid_entry),
};

static_assert((size_t)QFS_JOB_INPUT_MAX <= QFS_UPLOAD_MAX &&
                  QFS_UPLOAD_MAX + TABLE_BYTES <= QFS_BATCH_PINNED_BYTES,
              "an empty batch must have room for any job or upload");

static const uint32_t parts_of_unit[QFS_KERNEL_COUNT] = {
#define KERNEL_PARTS(name, function, unit_values, parts, ...) parts,
    QFS_KERNEL_LIST(KERNEL_PARTS)
#undef KERNEL_PARTS
};

static size_t whole_lines(size_t size)
{
    return (size + QFS_LINE - 1) / QFS_LINE * QFS_LINE;
}

static bool is_sound(const struct qfs_batch *batch)
{
    return batch->fault.kind == QFS_FAULT_NONE;
}

uint32_t qfs_batch_row_blocks(const struct qfs_job *job)
{
    return (job->units * parts_of_unit[job->method.kernel] + QFS_BLOCK_PARTS - 1) / QFS_BLOCK_PARTS;
}

/* The launch for an entry and for all the like ones that follow it. */
static struct qfs_launch plan_launch(const struct qfs_batch *batch, size_t table, uint32_t first)
{
    const struct qfs_job *leader = &batch->entries[first].job;
    struct qfs_launch launch = {leader->method.kernel, leader->output,
                                (uint32_t)((QFS_BATCH_WORK_BYTES + table) / QFS_LINE), first};

    launch.row_blocks = 1; /* CUDA refuses an empty grid */
    for (; first + launch.rows < batch->count; launch.rows++) {
        const struct qfs_job *job = &batch->entries[first + launch.rows].job;

        if (job->method.kernel != launch.kernel || job->output != launch.output)
            break;
        if (qfs_batch_row_blocks(job) > launch.row_blocks)
            launch.row_blocks = qfs_batch_row_blocks(job);
    }
    return launch;
}

/* Sends what the caller has filled in: an upload, or jobs. Their table follows their inputs. */
static void send(struct qfs_batch *batch)
{
    size_t table = batch->used;
    size_t end = table + batch->count * sizeof *batch->entries;

    memcpy(batch->pinned + table, batch->entries, end - table);
    if (is_sound(batch) && end > batch->unsent)
        batch->backend->upload(&batch->stream, batch->unsent_to, batch->pinned + batch->unsent,
                               end - batch->unsent, &batch->fault);
    for (uint32_t first = 0; is_sound(batch) && first < batch->count;) {
        struct qfs_launch launch = plan_launch(batch, table, first);

        batch->backend->launch(&batch->stream, &launch, &batch->fault);
        first += launch.rows;
    }
    batch->count = 0;
    batch->unsent = batch->used = whole_lines(end);
}

/* Even after a fault, since the card may still be at what came before it. */
bool qfs_batch_wait(struct qfs_batch *batch)
{
    send(batch);
    batch->backend->wait(&batch->stream, &batch->fault);
    batch->unsent = batch->used = 0;
    return is_sound(batch);
}

/* Returns an offset in the pinned memory. */
static size_t reserve(struct qfs_batch *batch, size_t size)
{
    if (batch->used + size + TABLE_BYTES > QFS_BATCH_PINNED_BYTES)
        qfs_batch_wait(batch);
    batch->used += size;
    return batch->used - size;
}

static void *upload(struct qfs_step_queue *queue, size_t size, uint32_t to)
{
    struct qfs_batch *batch = (struct qfs_batch *)queue;

    send(batch);

    size_t at = reserve(batch, size);

    batch->unsent_to = to;
    return batch->pinned + at;
}

static void add_step(struct qfs_step_queue *queue, const struct qfs_step *step)
{
    struct qfs_batch *batch = (struct qfs_batch *)queue;

    send(batch);
    if (is_sound(batch))
        batch->backend->step(&batch->stream, step, &batch->fault);
}

bool qfs_batch_init(struct qfs_batch *batch, const struct qfs_backend *backend)
{
    void *pinned = mmap(NULL, QFS_BATCH_PINNED_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    *batch = (struct qfs_batch){{upload, add_step}, backend};
    if (pinned == MAP_FAILED)
        return qfs_fault_set(&batch->fault, QFS_FAULT_BUSY, "there is no memory to feed the GPU");
    /* Huge pages are far quicker to pin than the small ones that CUDA would allocate. */
    madvise(pinned, QFS_BATCH_PINNED_BYTES, MADV_HUGEPAGE);
    batch->pinned = pinned;
    batch->is_pinned = backend->register_memory(pinned, QFS_BATCH_PINNED_BYTES);
    return backend->stream_new(&batch->stream, QFS_BATCH_WORK_BYTES + QFS_BATCH_PINNED_BYTES,
                               &batch->fault);
}

void qfs_batch_clear(struct qfs_batch *batch)
{
    if (batch->is_pinned)
        batch->backend->unregister_memory(batch->pinned);
    if (batch->pinned)
        munmap(batch->pinned, QFS_BATCH_PINNED_BYTES);
    *batch = (struct qfs_batch){0};
}

void *qfs_batch_add(struct qfs_batch *batch, const struct qfs_job *job, uint32_t codes,
                    uint32_t output)
{
    uint32_t skipped = codes == QFS_CODES_IN_INPUT ? 0 : job->slices[1].at;

    if (batch->count == 0 || batch->count == QFS_BATCH_JOBS)
        send(batch);

    size_t at = reserve(batch, job->input_size - skipped);
    uint32_t rest = (uint32_t)(QFS_BATCH_WORK_BYTES + at);
    uint32_t input = codes == QFS_CODES_IN_INPUT ? rest : codes;
    struct qfs_grid_entry *entry = &batch->entries[batch->count++];

    batch->unsent_to = QFS_BATCH_WORK_BYTES + batch->unsent;
    *entry = (struct qfs_grid_entry){*job, input / QFS_LINE, output / QFS_LINE};
    /* A kernel finds operand 0 at the start of its input, and the others by their distance. */
    for (int i = 1; i < QFS_OPERANDS_MAX; i++)
        entry->job.slices[i].at += rest - skipped - input;
    return batch->pinned + at;
}

void qfs_batch_register(struct qfs_batch *batch, void *memory, size_t size)
{
    size_t page = (size_t)getpagesize();
    size_t skipped = -(uintptr_t)memory % page;

    if (size < skipped + page)
        return;

    uint8_t *pages = (uint8_t *)memory + skipped;

    size = (size - skipped) / page * page;
    /* The driver would make them too, but for one thread at a time. */
    madvise(pages, size, MADV_POPULATE_WRITE);
    if (batch->backend->register_memory(pages, size)) {
        batch->registered = pages;
        batch->registered_size = size;
    }
}

/* CUDA refuses a copy that crosses an edge of registered memory. */
static size_t size_before_edge(const struct qfs_batch *batch, const uint8_t *to, size_t size)
{
    uintptr_t edge = (uintptr_t)batch->registered;

    if (edge <= (uintptr_t)to)
        edge += batch->registered_size;
    return edge > (uintptr_t)to && edge - (uintptr_t)to < size ? edge - (uintptr_t)to : size;
}

void qfs_batch_download(struct qfs_batch *batch, void *to, uint32_t from, size_t size)
{
    send(batch);
    for (size_t done = 0, piece; is_sound(batch) && done < size; done += piece) {
        piece = size_before_edge(batch, (uint8_t *)to + done, size - done);
        batch->backend->download(&batch->stream, (uint8_t *)to + done, from + done, piece,
                                 &batch->fault);
    }
    batch->downloaded_bytes += size;
}

bool qfs_batch_finish(struct qfs_batch *batch)
{
    bool ok = qfs_batch_wait(batch);

    if (batch->registered)
        batch->backend->unregister_memory(batch->registered);
    batch->registered = NULL;
    batch->registered_size = 0;
    return ok;
}
