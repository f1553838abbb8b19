#include "tests/gpu/support.h"

#include "codec/kernel/sample.h"
#include "gpu/pipeline.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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
    struct load load = {
        .tasks = calloc(capacity, sizeof *load.tasks),
        .jobs = calloc(capacity, sizeof *load.jobs),
        .expected = (uint8_t **)calloc(capacity, sizeof *load.expected),
    };

    EXPECT(load.tasks && load.jobs && load.expected);
    return load;
}

static void load_add(struct load *load, struct qfs_job job)
{
    size_t i = load->count++;
    size_t size = qfs_job_output_size(&job);
    uint8_t *input = poisoned_memory(job.input_size);

    qfs_sample_fill_tame(&job, input, i);
    load->jobs[i] = job;
    load->tasks[i] = (struct qfs_task){&load->jobs[i], input, poisoned_memory(size)};
    load->expected[i] = poisoned_memory(size);
    load->output_bytes += size;
    qfs_cpu_run(qfs_cpu_select("scalar"), &job, input, load->expected[i]);
}

struct load load_uniform(struct qfs_method method, size_t count)
{
    struct load load = load_new(count);
    uint32_t stride = qfs_job_stride(&method);

    for (uint64_t i = 0; i < count; i++)
        load_add(&load, qfs_job_cut(&method, i * stride, stride, QFS_OUTPUT_BF16));
    return load;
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
        enum qfs_output output = i % 4 == 3 ? QFS_OUTPUT_F32 : QFS_OUTPUT_BF16;

        EXPECT(qfs_sample_get(i / 3 % samples, &sample));
        load_add(&load, qfs_job_cut(&sample.method, 0, lengths[i % 5], output));
    }
    return load;
}

uint64_t load_decode(const struct load *load, struct qfs_gpu *gpu)
{
    uint64_t before = qfs_gpu_status(gpu).decoded_bytes;

    for (size_t i = 0; i < load->count; i++)
        memset(load->tasks[i].output, POISON, qfs_job_output_size(&load->jobs[i]));
    qfs_gpu_decode(gpu, load->tasks, load->count);
    for (size_t i = 0; i < load->count; i++) {
        size_t size = qfs_job_output_size(&load->jobs[i]);

        EXPECT(memcmp(load->tasks[i].output, load->expected[i], size) == 0);
    }
    return qfs_gpu_status(gpu).decoded_bytes - before;
}

void load_free(struct load *load)
{
    for (size_t i = 0; i < load->count; i++) {
        free((void *)load->tasks[i].input);
        free(load->tasks[i].output);
        free(load->expected[i]);
    }
    free(load->tasks);
    free(load->jobs);
    free((void *)load->expected);
}

struct caller {
    pthread_t thread;
    struct qfs_gpu *gpu;
    struct load load;
    int rounds;
};

static void *call_repeatedly(void *argument)
{
    struct caller *caller = argument;

    for (int round = 0; round < caller->rounds; round++) {
        (void)qfs_gpu_wants(caller->gpu, SIZE_MAX);
        load_decode(&caller->load, caller->gpu);
    }
    return NULL;
}

void decode_in_crowd(struct qfs_gpu *gpu, int rounds)
{
    enum {
        CALLERS = QFS_PIPELINE_BATCHES + 2
    };
    struct caller callers[CALLERS];

    for (size_t i = 0; i < CALLERS; i++)
        callers[i] = (struct caller){.gpu = gpu, .load = load_mixed(1 + 8 * i), .rounds = rounds};
    for (size_t i = 0; i < CALLERS; i++)
        EXPECT(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]) == 0);
    for (size_t i = 0; i < CALLERS; i++) {
        EXPECT(pthread_join(callers[i].thread, NULL) == 0);
        load_free(&callers[i].load);
    }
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
