#include "tests/gpu/double.h"

#include "tests/gpu/host_grid.h"
#include "tests/gpu/support.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STREAMS_MAX = 16,
    WORK_MAX = 1024,
    REGIONS_MAX = 2 * STREAMS_MAX,
    POISONED_BYTES = 1 << 20,
};

struct work {
    enum call call;
    uint8_t *to;
    const uint8_t *from;
    size_t size;
    struct qfs_launch launch;
    struct qfs_step step;
};

static struct region {
    uintptr_t start, end;
} regions[REGIONS_MAX];
static pthread_mutex_t regions_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queues_lock = PTHREAD_MUTEX_INITIALIZER;

/* Unguarded on purpose: ThreadSanitizer then reports a stream that two callers share. */
struct queue {
    struct qfs_stream stream;
    size_t size;
    struct work work[WORK_MAX];
    size_t count;
};

struct double_state the_double;

static struct queue queues[STREAMS_MAX];
static size_t queue_count;
static atomic_uint streams_busy;
static int open_index;
static _Thread_local bool attached;
static _Thread_local bool is_opener;

void double_reset(void)
{
    EXPECT(!the_double.open);
    the_double = (struct double_state){
        .card_count = 1,
        .cards = {{.free_bytes = (size_t)40 << 30}, {.free_bytes = (size_t)40 << 30}},
        .fail_kind = QFS_FAULT_BROKEN,
        .wrong_kernel = QFS_KERNEL_COUNT,
    };
}

static bool answer(enum call call, struct qfs_fault *fault)
{
    unsigned number = ++the_double.calls[call];

    EVENTUALLY(!the_double.stall[call]);
    return number != the_double.fail_at[call] ||
           qfs_fault_set(fault, the_double.fail_kind, "injected failure");
}

static bool double_count(int *count, struct qfs_fault *fault)
{
    *count = the_double.card_count;
    return answer(CALL_COUNT, fault);
}

static bool double_describe(int index, struct qfs_card *card, struct qfs_fault *fault)
{
    EXPECT(index >= 0 && index < the_double.card_count);
    (void)snprintf(card->name, sizeof card->name, "Double %d", index);
    card->exclusive = the_double.cards[index].exclusive;
    card->free_bytes =
        the_double.free_needs_context ? SIZE_MAX : the_double.cards[index].free_bytes;
    return answer(CALL_DESCRIBE, fault);
}

static bool double_open(int index, size_t *free_bytes, struct qfs_fault *fault)
{
    EXPECT(!the_double.open);
    the_double.open = true;
    open_index = index;
    attached = is_opener = true;
    *free_bytes = the_double.cards[index].free_bytes;
    return answer(CALL_OPEN, fault);
}

static void double_close(void)
{
    EXPECT(the_double.open && is_opener && streams_busy == 0);
    for (; queue_count > 0; queue_count--)
        free(queues[queue_count - 1].stream.device);
    for (size_t i = 0; i < REGIONS_MAX; i++)
        EXPECT(regions[i].end == 0);
    the_double.buffer_bytes = 0;
    the_double.open = false;
}

static bool double_attach(int index, struct qfs_fault *fault)
{
    EXPECT(the_double.open && index == open_index);
    attached = answer(CALL_ATTACH, fault);
    return attached;
}

static bool double_stream_new(struct qfs_stream *stream, size_t size, struct qfs_fault *fault)
{
    void *device;

    EXPECT(the_double.open && attached);
    if (!answer(CALL_STREAM_NEW, fault))
        return false;
    pthread_mutex_lock(&queues_lock);
    EXPECT(queue_count < STREAMS_MAX);
    struct queue *queue = &queues[queue_count++];

    pthread_mutex_unlock(&queues_lock);
    EXPECT(posix_memalign(&device, QFS_LINE, size) == 0);
    *stream = (struct qfs_stream){queue, memset(device, POISON, POISONED_BYTES)};
    queue->stream = *stream;
    queue->size = size;
    the_double.buffer_bytes += size;
    return true;
}

/* The region that holds the memory, or NULL. None may hold only some of it. */
static struct region *find_region(const void *memory, size_t size)
{
    uintptr_t start = (uintptr_t)memory;
    struct region *found = NULL;

    pthread_mutex_lock(&regions_lock);
    for (struct region *region = regions; region < regions + REGIONS_MAX; region++) {
        if (start < region->end && start + size > region->start) {
            EXPECT(start >= region->start && start + size <= region->end);
            found = region;
        }
    }
    pthread_mutex_unlock(&regions_lock);
    return found;
}

static bool double_register_memory(void *memory, size_t size)
{
    struct region *region = regions;

    EXPECT(the_double.open && attached && !find_region(memory, size));
    EXPECT(((uintptr_t)memory | size) % (size_t)getpagesize() == 0);
    if (!answer(CALL_REGISTER, &(struct qfs_fault){0}))
        return false;
    pthread_mutex_lock(&regions_lock);
    while (region->end)
        EXPECT(++region < regions + REGIONS_MAX);
    *region = (struct region){(uintptr_t)memory, (uintptr_t)memory + size};
    pthread_mutex_unlock(&regions_lock);
    return true;
}

static void double_unregister_memory(void *memory)
{
    struct region *region = find_region(memory, 1);

    EXPECT(the_double.open && region && region->start == (uintptr_t)memory);
    pthread_mutex_lock(&regions_lock);
    *region = (struct region){0};
    pthread_mutex_unlock(&regions_lock);
}

static bool enqueue(const struct qfs_stream *stream, size_t end, struct work work,
                    struct qfs_fault *fault)
{
    struct queue *queue = stream->handle;

    EXPECT(the_double.open && attached && end <= queue->size && queue->count < WORK_MAX);
    if (!answer(work.call, fault))
        return false;
    if (queue->count == 0)
        streams_busy++;
    queue->work[queue->count++] = work;
    return true;
}

static bool double_upload(const struct qfs_stream *stream, size_t to, const void *from, size_t size,
                          struct qfs_fault *fault)
{
    the_double.unregistered_bytes += find_region(from, size) ? 0 : size;
    return enqueue(stream, to + size, (struct work){CALL_UPLOAD, stream->device + to, from, size},
                   fault);
}

static bool double_launch(const struct qfs_stream *stream, const struct qfs_launch *launch,
                          struct qfs_fault *fault)
{
    EXPECT(launch->rows > 0 && launch->row_blocks > 0);
    return enqueue(stream, 0, (struct work){CALL_LAUNCH, .launch = *launch}, fault);
}

static bool double_step(const struct qfs_stream *stream, const struct qfs_step *step,
                        struct qfs_fault *fault)
{
    EXPECT(qfs_step_threads(step) > 0);
    return enqueue(stream, 0, (struct work){CALL_STEP, .step = *step}, fault);
}

static bool double_download(const struct qfs_stream *stream, void *to, size_t from, size_t size,
                            struct qfs_fault *fault)
{
    the_double.unregistered_bytes += find_region(to, size) ? 0 : size;
    return enqueue(stream, from + size,
                   (struct work){CALL_DOWNLOAD, to, stream->device + from, size}, fault);
}

static void run_launch(uint8_t *buffer, const struct qfs_launch *launch)
{
    const struct qfs_grid_entry *first =
        (const struct qfs_grid_entry *)(buffer + launch->table_line * QFS_LINE) +
        launch->first_entry;
    const struct qfs_grid_entry *last = first + launch->rows - 1;

    if (!the_double.uses_cpu_kernels)
        host_grid_launch(buffer, launch);
    for (const struct qfs_grid_entry *entry = first; the_double.uses_cpu_kernels && entry <= last;
         entry++)
        qfs_cpu_run(qfs_cpu_select(NULL), &entry->job, buffer + entry->input_line * QFS_LINE,
                    buffer + entry->output_line * QFS_LINE);
    if (launch->kernel == the_double.wrong_kernel && launch->output == the_double.wrong_output)
        buffer[last->output_line * QFS_LINE + qfs_job_output_size(&last->job) - 1] ^= 1;
}

/* A failed wait loses the work that was queued. */
static bool double_wait(const struct qfs_stream *stream, struct qfs_fault *fault)
{
    struct queue *queue = stream->handle;
    bool succeeded = answer(CALL_WAIT, fault);

    EXPECT(the_double.open && attached);
    for (size_t i = 0; succeeded && !the_double.takes_no_time && i < queue->count; i++) {
        const struct work *work = &queue->work[i];

        if (work->call == CALL_LAUNCH)
            run_launch(stream->device, &work->launch);
        else if (work->call == CALL_STEP)
            host_grid_step(stream->device, &work->step);
        else
            memcpy(work->to, work->from, work->size);
    }
    if (queue->count > 0)
        streams_busy--;
    queue->count = 0;
    return succeeded;
}

const struct qfs_backend double_backend = {
    .count = double_count,
    .describe = double_describe,
    .open = double_open,
    .close = double_close,
    .attach = double_attach,
    .stream_new = double_stream_new,
    .register_memory = double_register_memory,
    .unregister_memory = double_unregister_memory,
    .upload = double_upload,
    .launch = double_launch,
    .step = double_step,
    .download = double_download,
    .wait = double_wait,
};
