/*
 * Times the kernels and the pipeline on a real card, beside the limits of its memory and its bus.
 */
#include "codec/kernel/sample.h"
#include "gpu/pipeline.h"
#include "tests/gpu/support.h"
#include "tests/kernels/harness.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 5,
    REPEATS = 8,
    /* Far more than any card's cache holds. */
    LARGE_BATCH_BYTES = 512 << 20,
    LARGE_BATCH_JOBS = 2048,
    CALLER_TASKS = 64,
};

/* Returns the bytes that it moved. */
typedef double round_fn(const void *subject);

/* The best rate in GB/s, after a round to warm up. */
static double best_rate(round_fn *run, const void *subject)
{
    double best = 0;

    run(subject);
    for (int round = 0; round < ROUNDS; round++) {
        double start = harness_now();
        double bytes = run(subject);
        double rate = bytes / (harness_now() - start) / 1e9;

        best = rate > best ? rate : best;
    }
    return best;
}

static double copy_half(const struct qfs_batch *batch, uint8_t *to, enum cudaMemcpyKind kind)
{
    size_t half = batch->size / 2;

    for (int i = 0; i < REPEATS; i++)
        EXPECT(cudaMemcpyAsync(to, batch->stream.device + half, half, kind, batch->stream.handle) ==
               cudaSuccess);
    EXPECT(qfs_batch_wait(batch, &(struct qfs_fault){0}));
    return (double)half * REPEATS;
}

/* Counts bytes read and bytes written, as kernel_round() does. */
static double copy_round(const void *subject)
{
    const struct qfs_batch *batch = subject;

    return 2 * copy_half(batch, batch->stream.device, cudaMemcpyDeviceToDevice);
}

static double download_round(const void *subject)
{
    const struct qfs_batch *batch = subject;

    return copy_half(batch, batch->stream.host, cudaMemcpyDeviceToHost);
}

static double kernel_round(const void *subject)
{
    const struct qfs_batch *batch = subject;
    struct qfs_fault fault = {0};

    for (int i = 0; i < REPEATS; i++)
        EXPECT(qfs_batch_launch(batch, &fault));
    EXPECT(qfs_batch_wait(batch, &fault));
    return (double)(batch->inputs_end + batch->size - batch->outputs_start) * REPEATS;
}

/* Returns the rate of downloads into pinned memory. */
static double time_kernels(int index)
{
    struct qfs_fault fault = {0};
    struct qfs_sample sample;
    struct qfs_batch batch;
    size_t free_bytes;

    EXPECT(qfs_backend_cuda.open(index, &free_bytes, &fault));
    EXPECT(qfs_batch_init(&batch, &qfs_backend_cuda, LARGE_BATCH_BYTES, LARGE_BATCH_JOBS, &fault));
    double copy = best_rate(copy_round, &batch);
    double download = best_rate(download_round, &batch);

    printf("\nKernels, in GB/s read plus written\n%-16s%8.0f\n", "device copy", copy);
    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        struct load load = load_uniform(sample.method, 1);

        qfs_batch_clear(&batch);
        while (qfs_batch_add(&batch, load.tasks->job, load.tasks->input))
            continue;
        EXPECT(qfs_batch_submit(&batch, &fault) && qfs_batch_wait(&batch, &fault));
        double rate = best_rate(kernel_round, &batch);

        printf("%-16s%8.0f%6.0f%%\n", sample.name, rate, 100 * rate / copy);
        load_free(&load);
    }
    qfs_backend_cuda.close();
    return download;
}

struct caller {
    pthread_t thread;
    struct qfs_gpu *gpu; /* NULL for the CPU alone */
    const struct load *load;
};

struct team {
    struct qfs_gpu *gpu;
    const struct load *loads;
    size_t count;
};

static void *call_repeatedly(void *argument)
{
    const struct caller *caller = argument;

    for (int i = 0; i < REPEATS; i++) {
        if (caller->gpu)
            qfs_gpu_decode(caller->gpu, caller->load->tasks, caller->load->count);
        else
            qfs_tasks_run_on_cpu(qfs_cpu_select(NULL), caller->load->tasks, caller->load->count);
    }
    return NULL;
}

/* With a GPU, only the bytes that came from it count. */
static double team_round(const void *subject)
{
    const struct team *team = subject;
    struct caller callers[QFS_PIPELINE_BATCHES];
    uint64_t before = team->gpu ? qfs_gpu_status(team->gpu).decoded_bytes : 0;

    for (size_t i = 0; i < team->count; i++) {
        callers[i] = (struct caller){.gpu = team->gpu, .load = &team->loads[i]};
        EXPECT(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]) == 0);
    }
    for (size_t i = 0; i < team->count; i++)
        EXPECT(pthread_join(callers[i].thread, NULL) == 0);
    if (team->gpu)
        return (double)(qfs_gpu_status(team->gpu).decoded_bytes - before);
    return (double)(team->loads->output_bytes * team->count * REPEATS);
}

static void time_pipeline(double download)
{
    enum {
        CALLERS = QFS_PIPELINE_BATCHES / 2
    };
    struct qfs_gpu *gpu = real_gpu_or_skip();
    struct qfs_sample sample;
    struct load loads[CALLERS];

    printf("Pipeline, in GB/s of bf16, beside the CPU's %s\n%-16s%8.1f\n%-16s",
           qfs_cpu_select(NULL)->name, "pinned download", download, "");
    printf("%12d caller%8s%11d callers%8s\n", 1, "CPU", CALLERS, "CPU");
    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        for (size_t k = 0; k < CALLERS; k++)
            loads[k] = load_uniform(sample.method, CALLER_TASKS);
        printf("%-16s", sample.name);
        for (size_t count = 1; count <= CALLERS; count *= CALLERS) {
            EXPECT(qfs_gpu_require(gpu));
            double rate = best_rate(team_round, &(struct team){gpu, loads, count});

            printf("%12.1f%6.0f%%%8.1f", rate, 100 * rate / download,
                   best_rate(team_round, &(struct team){NULL, loads, count}));
        }
        printf("\n");
        for (size_t k = 0; k < CALLERS; k++)
            load_free(&loads[k]);
    }
    qfs_gpu_free(gpu);
}

int main(void)
{
    double start = harness_now();
    struct qfs_gpu *gpu = real_gpu_or_skip();
    int index = qfs_gpu_status(gpu).index;

    printf("Starting took %.2f s\n", harness_now() - start);
    qfs_gpu_free(gpu);
    double download = time_kernels(index);

    printf("\n");
    time_pipeline(download);
    return 0;
}
