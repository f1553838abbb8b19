#include "tests/gpu/double.h"

#include "tests/gpu/host_grid.h"
#include "tests/gpu/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STREAMS_MAX = 16,
    STEPS_MAX = 128,
};

/* A copy, or a launch if `to` is NULL. */
struct step {
    uint8_t *to;
    const uint8_t *from;
    size_t size;
    struct qfs_launch launch;
};

/* Unguarded on purpose: ThreadSanitizer then reports a stream that two callers share. */
struct queue {
    struct qfs_stream stream;
    size_t size;
    struct step steps[STEPS_MAX];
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
    for (; queue_count > 0; queue_count--) {
        free(queues[queue_count - 1].stream.host);
        free(queues[queue_count - 1].stream.device);
    }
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
    EXPECT(the_double.open && attached && queue_count < STREAMS_MAX);
    if (!answer(CALL_STREAM_NEW, fault))
        return false;
    struct queue *queue = &queues[queue_count++];

    *stream = (struct qfs_stream){queue, poisoned_memory(size), poisoned_memory(size)};
    queue->stream = *stream;
    queue->size = size;
    the_double.buffer_bytes += size;
    return true;
}

static bool enqueue(const struct qfs_stream *stream, enum call call, size_t end, struct step step,
                    struct qfs_fault *fault)
{
    struct queue *queue = stream->handle;

    EXPECT(the_double.open && attached && end <= queue->size && queue->count < STEPS_MAX);
    if (!answer(call, fault))
        return false;
    if (queue->count == 0) {
        unsigned busy = ++streams_busy;

        if (busy > the_double.most_streams_busy)
            the_double.most_streams_busy = busy;
    }
    queue->steps[queue->count++] = step;
    return true;
}

static bool double_upload(const struct qfs_stream *stream, size_t at, size_t size,
                          struct qfs_fault *fault)
{
    struct step step = {.to = stream->device + at, .from = stream->host + at, .size = size};

    return enqueue(stream, CALL_UPLOAD, at + size, step, fault);
}

static bool double_launch(const struct qfs_stream *stream, const struct qfs_launch *launch,
                          struct qfs_fault *fault)
{
    EXPECT(launch->rows > 0 && launch->row_blocks > 0);
    return enqueue(stream, CALL_LAUNCH, 0, (struct step){.launch = *launch}, fault);
}

static bool double_download(const struct qfs_stream *stream, size_t at, size_t size,
                            struct qfs_fault *fault)
{
    struct step step = {.to = stream->host + at, .from = stream->device + at, .size = size};

    return enqueue(stream, CALL_DOWNLOAD, at + size, step, fault);
}

static void run_launch(uint8_t *buffer, const struct qfs_launch *launch)
{
    const struct qfs_entry *last =
        (const struct qfs_entry *)buffer + launch->first_entry + launch->rows - 1;

    host_grid_launch(buffer, launch);
    if (launch->kernel == the_double.wrong_kernel && launch->output == the_double.wrong_output)
        buffer[last->output_line * QFS_LINE + qfs_job_output_size(&last->job) - 1] ^= 1;
}

/* A failed wait loses the work that was queued. */
static bool double_wait(const struct qfs_stream *stream, struct qfs_fault *fault)
{
    struct queue *queue = stream->handle;
    bool succeeded = answer(CALL_WAIT, fault);

    EXPECT(the_double.open && attached);
    for (size_t i = 0; succeeded && i < queue->count; i++) {
        const struct step *step = &queue->steps[i];

        if (step->to)
            memcpy(step->to, step->from, step->size);
        else
            run_launch(stream->device, &step->launch);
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
    .upload = double_upload,
    .launch = double_launch,
    .download = double_download,
    .wait = double_wait,
};
