/* Holds the GPU kernels' per-thread code against scalar C, over the grid that a card would run. */
#include "tests/gpu/host_grid.h"
#include "tests/gpu/support.h"
#include "tests/kernels/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FENCE = 4 * QFS_LINE,
};

/* The buffer has the entry, the input, and the output between two fences. */
static void run_on_grid(const void *context, const struct qfs_job *job, const void *input,
                        void *output)
{
    size_t size = qfs_job_output_size(job);
    struct qfs_grid_entry entry = {*job, sizeof entry / QFS_LINE + 1};

    entry.output_line = entry.input_line + (job->input_size + FENCE) / (uint32_t)QFS_LINE;

    uint8_t *buffer = poisoned_memory(entry.output_line * QFS_LINE + size + FENCE);
    const uint8_t *result = buffer + entry.output_line * QFS_LINE;

    memcpy(buffer, &entry, sizeof entry);
    memcpy(buffer + entry.input_line * QFS_LINE, input, job->input_size);
    host_grid_launch(buffer, &(struct qfs_launch){job->method.kernel, job->output, .rows = 1,
                                                  .row_blocks = qfs_batch_row_blocks(job)});
    EXPECT(memcmp(buffer + entry.input_line * QFS_LINE, input, job->input_size) == 0);
    for (ptrdiff_t i = 0; i < FENCE; i++)
        EXPECT(result[-1 - i] == POISON && result[(ptrdiff_t)size + i] == POISON);
    memcpy(output, result, size);
    free(buffer);
}

int main(void)
{
    struct harness_tally tally = {0};

    harness_check("grid", run_on_grid, NULL, &tally);
    printf("gpu_grid: %u passed, %u failed\n", tally.passed, tally.failed);
    return tally.failed > 0;
}
