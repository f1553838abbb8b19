/* Holds the GPU kernels' per-thread code against scalar C, over the grid that a card would run. */
#include "gpu/batch.h"
#include "tests/gpu/host_grid.h"
#include "tests/gpu/support.h"
#include "tests/kernels/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FENCE = 4 * QFS_LINE,
};

static bool fenced_stream_new(struct qfs_stream *stream, size_t size, struct qfs_fault *fault)
{
    stream->host = poisoned_memory(size + FENCE);
    return true;
}

static bool launch_in_place(const struct qfs_stream *stream, const struct qfs_launch *launch,
                            struct qfs_fault *fault)
{
    host_grid_launch(stream->host, launch);
    return true;
}

static void run_on_grid(const void *context, const struct qfs_job *job, const void *input,
                        void *output)
{
    static const struct qfs_backend backend = {.stream_new = fenced_stream_new,
                                               .launch = launch_in_place};
    size_t size = qfs_job_output_size(job);
    size_t lines = (sizeof(struct qfs_entry) + job->input_size + size + FENCE) / QFS_LINE + 2;
    struct qfs_fault fault = {0};
    struct qfs_batch batch;

    EXPECT(qfs_batch_init(&batch, &backend, lines * QFS_LINE, 1, &fault));
    EXPECT(qfs_batch_add(&batch, job, input));
    EXPECT(qfs_batch_launch(&batch, &fault));
    struct qfs_task task = qfs_batch_task(&batch, 0);
    const uint8_t *result = task.output;

    EXPECT(memcmp(task.input, input, job->input_size) == 0);
    for (ptrdiff_t i = 0; i < FENCE; i++)
        EXPECT(result[-1 - i] == POISON && result[(ptrdiff_t)size + i] == POISON);
    memcpy(output, result, size);
    free(batch.stream.host);
}

int main(void)
{
    struct harness_tally tally = {0};

    harness_check("grid", run_on_grid, NULL, &tally);
    printf("gpu_grid: %u passed, %u failed\n", tally.passed, tally.failed);
    return tally.failed > 0;
}
