#include "tests/gpu/support.h"

#include "codec/kernel/sample.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char CLAIMER[] = "loads";

void expectation_failed(const char *condition, const char *file, int line)
{
    printf("FAILED %s:%d: %s\n", file, line, condition);
    (void)fflush(stdout);
    _Exit(EXIT_FAILURE);
}

void sleep_ms(long milliseconds)
{
    struct timespec pause = {milliseconds / 1000, milliseconds % 1000 * 1000000};

    nanosleep(&pause, NULL);
}

uint8_t *poisoned_memory(size_t size)
{
    void *memory;

    EXPECT(posix_memalign(&memory, QFS_SLICE_ALIGNMENT, size) == 0);
    return memset(memory, POISON, size);
}

static struct load load_new(size_t capacity)
{
    struct load load = {.tasks = calloc(capacity, sizeof *load.tasks)};

    EXPECT(load.tasks);
    return load;
}

static void load_add(struct load *load, struct qfs_job job)
{
    struct task *task = &load->tasks[load->count++];

    *task = (struct task){job, poisoned_memory(job.input_size), load->size};
    qfs_sample_fill_tame(&job, task->input, load->count);
    load->size += (qfs_job_output_size(&job) + QFS_LINE - 1) / QFS_LINE * QFS_LINE;
}

static struct load load_complete(struct load load)
{
    load.output = poisoned_memory(load.size);
    load.expected = poisoned_memory(load.size);
    for (const struct task *task = load.tasks; task < load.tasks + load.count; task++)
        qfs_cpu_run(qfs_cpu_select("scalar"), &task->job, task->input,
                    load.expected + task->offset);
    return load;
}

struct load load_uniform(struct qfs_method method, size_t count)
{
    struct load load = load_new(count);
    uint32_t stride = qfs_job_stride(&method);

    for (uint64_t i = 0; i < count; i++)
        load_add(&load, qfs_job_cut(&method, i * stride, stride, QFS_OUTPUT_BF16));
    return load_complete(load);
}

struct load load_mixed(size_t count)
{
    static const uint32_t lengths[] = {256, 9216, 2048, 768, 20480};
    struct load load = load_new(count);
    struct qfs_sample sample;
    size_t samples = 1;

    while (qfs_sample_get(samples, &sample))
        samples++;
    for (size_t i = 0; i < count; i++) {
        enum qfs_output output = i % 4 == 3   ? QFS_OUTPUT_F32
                                 : i % 4 == 1 ? QFS_OUTPUT_F16
                                              : QFS_OUTPUT_BF16;

        EXPECT(qfs_sample_get(i / 3 % samples, &sample));
        load_add(&load, qfs_job_cut(&sample.method, 0, lengths[i % 5], output));
    }
    return load_complete(load);
}

bool load_decode(const struct load *load, struct qfs_gpu *gpu)
{
    const struct task *end = load->tasks + load->count;
    struct qfs_batch *batch = qfs_gpu_batch_get(gpu, CLAIMER);

    if (!batch)
        return false;
    qfs_batch_register(batch, memset(load->output, POISON, load->size), load->size);
    for (const struct task *task = load->tasks; task < end; task++)
        qfs_gpu_check(gpu, batch, &task->job.method, task->job.output);
    for (const struct task *task = load->tasks; task < end; task++)
        memcpy(qfs_batch_add(batch, &task->job, QFS_CODES_IN_INPUT, (uint32_t)task->offset),
               task->input, task->job.input_size);
    qfs_batch_download(batch, load->output, 0, load->size);
    if (!qfs_gpu_batch_put(gpu, batch))
        return false;
    for (const struct task *task = load->tasks; task < end; task++)
        EXPECT(memcmp(load->output + task->offset, load->expected + task->offset,
                      qfs_job_output_size(&task->job)) == 0);
    return true;
}

void load_free(struct load *load)
{
    for (size_t i = 0; i < load->count; i++)
        free(load->tasks[i].input);
    free(load->tasks);
    free(load->output);
    free(load->expected);
}

struct caller {
    pthread_t thread;
    struct qfs_gpu *gpu;
    struct load load;
    int rounds;
    unsigned refused;
};

static void *call_repeatedly(void *argument)
{
    struct caller *caller = argument;

    for (int round = 0; round < caller->rounds; round++)
        caller->refused += !load_decode(&caller->load, caller->gpu);
    return NULL;
}

unsigned decode_in_crowd(struct qfs_gpu *gpu, int rounds)
{
    enum {
        CALLERS = QFS_GPU_BATCHES + 2
    };
    struct caller callers[CALLERS];
    unsigned refused = 0;

    for (size_t i = 0; i < CALLERS; i++)
        callers[i] = (struct caller){.gpu = gpu, .load = load_mixed(1 + 8 * i), .rounds = rounds};
    for (size_t i = 0; i < CALLERS; i++)
        EXPECT(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]) == 0);
    for (size_t i = 0; i < CALLERS; i++) {
        EXPECT(pthread_join(callers[i].thread, NULL) == 0);
        load_free(&callers[i].load);
        refused += callers[i].refused;
    }
    return refused;
}

struct qfs_gpu *real_gpu_or_skip(void)
{
    struct qfs_gpu_options options = {.index = QFS_GPU_ANY, .cpu = qfs_cpu_select(NULL)};
    struct qfs_gpu *gpu = qfs_gpu_new(&options);
    struct qfs_fault fault = {0};
    int count;

    EXPECT(gpu);
    bool started = qfs_gpu_require(gpu);

    printf("%s: %s\n", started ? "GPU" : "no GPU", qfs_gpu_status(gpu).state);
    if (started)
        return gpu;
    qfs_gpu_free(gpu);
    /* A card that CUDA shows and qfs cannot start is a failure. */
    exit(qfs_backend_cuda.count(&count, &fault) ? EXIT_FAILURE : EXIT_SKIPPED);
}
