/* Holds a real card against scalar C, and its steps against the same code on the host. */
#include "codec/kernel/method.h"
#include "tests/gpu/host_grid.h"
#include "tests/gpu/support.h"
#include "tests/kernels/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    AREA = 1 << 18,
    FROM = 0,
    WITH = AREA,
    TO = 2 * AREA,
    SIZE = 3 * AREA,
};

static struct qfs_gpu *gpu;

static void expect_from_gpu(bool was_on_gpu)
{
    if (!was_on_gpu)
        printf("the GPU failed: %s\n", qfs_gpu_status(gpu).state);
    EXPECT(was_on_gpu);
}

static void run_on_card(const void *context, const struct qfs_job *job, const void *input,
                        void *output)
{
    expect_from_gpu(qfs_gpu_run(gpu, job, input, output));
}

static void check_load(struct load load)
{
    expect_from_gpu(load_decode(&load, gpu));
    load_free(&load);
}

/* The numbers are finite, as processors spell a NaN differently until a kernel has rounded it. */
static void check_step(struct qfs_step step)
{
    float *expected = (float *)poisoned_memory(SIZE);
    uint8_t *actual = poisoned_memory(SIZE);
    struct qfs_batch *batch = qfs_gpu_batch_get(gpu, NULL);

    expect_from_gpu(batch);
    for (uint32_t i = 0; i < SIZE / sizeof(float); i++)
        expected[i] = ((float)(i * 2654435761U >> 8) - 8000000.5F) * (i % 50 ? 1e-7F : 1e-44F) / 3;
    memcpy(batch->steps.upload(&batch->steps, SIZE, 0), expected, SIZE);
    batch->steps.add(&batch->steps, &step);
    qfs_batch_download(batch, actual, 0, SIZE);
    expect_from_gpu(qfs_gpu_batch_put(gpu, batch));
    host_grid_step((uint8_t *)expected, &step);
    EXPECT(memcmp(actual, (const uint8_t *)expected, SIZE) == 0);
    free(expected);
    free(actual);
}

static void check_steps(void)
{
    check_step((struct qfs_step){QFS_STEP_TRANSPOSE_16, 131, 77, FROM, 154, TO + 2, 524, 0, 4});
    check_step((struct qfs_step){QFS_STEP_TRANSPOSE_32, 131, 77, FROM, 308, TO, 524, 0, 4});
    check_step(
        (struct qfs_step){QFS_STEP_TRANSPOSE_NIBBLES, 264, 96, FROM, 48, TO, 132, 0, 0x73625140});
    check_step((struct qfs_step){QFS_STEP_MULTIPLY, 61, 203, FROM, 812, TO, 812, WITH, 99});
    for (uint32_t kind = QFS_STEP_LOOK_UP; kind <= QFS_STEP_DIVIDE; kind++)
        check_step((struct qfs_step){kind, 0, 64 * 301, FROM, 0, TO, 0, WITH, 16});
}

int main(void)
{
    struct harness_tally tally = {0};

    gpu = real_gpu_or_skip();
    harness_check("card", run_on_card, NULL, &tally);
    check_steps();
    check_load(load_mixed(300));
    expect_from_gpu(decode_in_crowd(gpu, 20) == 0);
    check_load(load_uniform(qfs_method_int4(64), 300));

    /* A context that has been released comes back. */
    EVENTUALLY(qfs_gpu_status(gpu).index == QFS_GPU_ANY);
    check_load(load_mixed(300));

    qfs_gpu_free(gpu);
    printf("gpu_card: %u passed, %u failed\n", tally.passed, tally.failed);
    return tally.failed > 0;
}
