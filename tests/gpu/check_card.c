/*
 * Holds a real card against scalar C. Since qfs would hide a failure, this counts the GPU's bytes.
 */
#include "codec/kernel/method.h"
#include "tests/gpu/support.h"
#include "tests/kernels/harness.h"

#include <stdio.h>

static struct qfs_gpu *gpu;

static void expect_from_gpu(uint64_t actual, size_t expected)
{
    if (actual != expected)
        printf("the CPU took over: %s\n", qfs_gpu_status(gpu).state);
    EXPECT(actual == expected);
}

static void run_on_card(const void *context, const struct qfs_job *job, const void *input,
                        void *output)
{
    uint64_t before = qfs_gpu_status(gpu).decoded_bytes;

    qfs_gpu_decode(gpu, &(struct qfs_task){job, input, output}, 1);
    expect_from_gpu(qfs_gpu_status(gpu).decoded_bytes - before, qfs_job_output_size(job));
}

static void check_load(struct load load)
{
    expect_from_gpu(load_decode(&load, gpu), load.output_bytes);
    load_free(&load);
}

int main(void)
{
    struct harness_tally tally = {0};

    gpu = real_gpu_or_skip();
    harness_check("card", run_on_card, NULL, &tally);
    check_load(load_mixed(300));
    decode_in_crowd(gpu, 20);
    check_load(load_uniform(qfs_method_int4(64), 64));

    /* A context that has been released comes back. */
    EVENTUALLY(qfs_gpu_status(gpu).index == QFS_GPU_ANY);
    EVENTUALLY(qfs_gpu_wants(gpu, SIZE_MAX));
    check_load(load_mixed(300));

    qfs_gpu_free(gpu);
    printf("gpu_card: %u passed, %u failed\n", tally.passed, tally.failed);
    return tally.failed > 0;
}
