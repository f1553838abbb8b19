/* Times the kernels on a real card beside its memory, and what limits a fill: bus and pages. */
#include "codec/kernel/sample.h"
#include "tests/gpu/support.h"
#include "tests/kernels/harness.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    ROUNDS = 5,
    REPEATS = 8,
    /* Far more than any card's cache holds. */
    HALF = 512 << 20,
    JOBS_MAX = 2000,
    TABLE_BYTES = 1 << 20,
    SHARE = 32 << 20,
};

static struct qfs_fault fault;
static struct qfs_stream stream;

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

static double copy_half(void *to, enum cudaMemcpyKind kind)
{
    for (int i = 0; i < REPEATS; i++)
        EXPECT(cudaMemcpyAsync(to, stream.device + HALF, HALF, kind, stream.handle) == cudaSuccess);
    EXPECT(qfs_backend_cuda.wait(&stream, &fault));
    return (double)HALF * REPEATS;
}

/* Counts bytes read and bytes written, as kernel_round() does. */
static double copy_round(const void *unused)
{
    return 2 * copy_half(stream.device, cudaMemcpyDeviceToDevice);
}

static double download_round(const void *pinned)
{
    return copy_half((void *)pinned, cudaMemcpyDeviceToHost);
}

/* Gets new huge pages, and registers them share by share if there is a batch. */
static double pages_round(const void *subject)
{
    struct qfs_batch *batch = (struct qfs_batch *)subject;
    char *pages = mmap(NULL, HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    EXPECT(pages != MAP_FAILED);
    madvise(pages, HALF, MADV_HUGEPAGE);
    for (size_t at = 0; batch && at < HALF; at += SHARE) {
        qfs_batch_register(batch, pages + at, SHARE);
        EXPECT(batch->registered && qfs_batch_finish(batch));
    }
    madvise(pages, HALF, MADV_POPULATE_WRITE);
    munmap(pages, HALF);
    return HALF;
}

struct grid {
    struct qfs_launch launch;
    double bytes;
};

static double kernel_round(const void *subject)
{
    const struct grid *grid = subject;

    for (int i = 0; i < REPEATS; i++)
        EXPECT(qfs_backend_cuda.launch(&stream, &grid->launch, &fault));
    EXPECT(qfs_backend_cuda.wait(&stream, &fault));
    return grid->bytes * REPEATS;
}

/* Fills the first half with inputs, each in its own place, and the second with their outputs. */
static double time_kernel(struct qfs_method method)
{
    static struct qfs_grid_entry entries[JOBS_MAX];
    struct load load = load_uniform(method, 1);
    const struct qfs_job *job = &load.tasks->job;
    struct grid grid = {{method.kernel, job->output, .row_blocks = qfs_batch_row_blocks(job)}};

    for (size_t i = 0, at = TABLE_BYTES; i < JOBS_MAX && at + job->input_size <= HALF;
         i++, at += job->input_size) {
        entries[grid.launch.rows++] = (struct qfs_grid_entry){
            *job, (uint32_t)(at / QFS_LINE), (uint32_t)((HALF + i * load.size) / QFS_LINE)};
        grid.bytes += (double)(job->input_size - QFS_INPUT_SLACK + load.size);
        EXPECT(qfs_backend_cuda.upload(&stream, at, load.tasks->input, job->input_size, &fault));
    }
    EXPECT(qfs_backend_cuda.upload(&stream, 0, entries, sizeof entries, &fault));

    double rate = best_rate(kernel_round, &grid);

    load_free(&load);
    return rate;
}

int main(void)
{
    double start = harness_now();
    struct qfs_gpu *gpu = real_gpu_or_skip();
    double opened = harness_now();
    int index = qfs_gpu_status(gpu).index;
    struct qfs_sample sample;
    struct qfs_batch batch;
    size_t free_bytes;
    void *pinned;

    qfs_gpu_free(gpu);
    printf("Starting took %.2f s, and closing %.2f s\n", opened - start, harness_now() - opened);
    EXPECT(qfs_backend_cuda.open(index, &free_bytes, &fault));
    EXPECT(qfs_backend_cuda.stream_new(&stream, (size_t)2 * HALF, &fault));
    EXPECT(qfs_batch_init(&batch, &qfs_backend_cuda) &&
           cudaMallocHost(&pinned, HALF) == cudaSuccess);
    printf("\nLimits of a fill, in GB/s on one thread\n");
    printf("%-24s%8.1f\n", "pinned download", best_rate(download_round, pinned));
    printf("%-24s%8.1f\n", "new pages", best_rate(pages_round, NULL));
    printf("%-24s%8.1f\n", "new pages, registered", best_rate(pages_round, &batch));

    double copy = best_rate(copy_round, NULL);

    printf("\nKernels, in GB/s read plus written\n%-24s%8.0f\n", "device copy", copy);
    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        double rate = time_kernel(sample.method);

        printf("%-24s%8.0f%6.0f%%\n", sample.name, rate, 100 * rate / copy);
    }
    qfs_batch_clear(&batch);
    qfs_backend_cuda.close();
    return 0;
}
