/* Batching, first-use checks and the fall back to the CPU, over the double. */
#include "codec/kernel/method.h"
#include "gpu/pipeline.h"
#include "tests/gpu/fixture.h"

#include <pthread.h>
#include <stdio.h>

static struct load tensor;
static struct load mixed;

static void a_tensor_takes_a_few_overlapped_launches(void)
{
    fixture_run();
    EXPECT(the_double.buffer_bytes == (size_t)32 << 20);
    EXPECT(load_decode(&tensor, gpu) == tensor.output_bytes);
    unsigned first_use = the_double.calls[CALL_LAUNCH];

    EXPECT(load_decode(&tensor, gpu) == tensor.output_bytes);
    unsigned second_use = the_double.calls[CALL_LAUNCH] - first_use;

    /* Twelve of these jobs fill a batch, and only the first use has a probe. */
    EXPECT(second_use == 4 && first_use == 5);
    EXPECT(the_double.calls[CALL_UPLOAD] == 9 && the_double.calls[CALL_DOWNLOAD] == 9);
    EXPECT(the_double.most_streams_busy == QFS_PIPELINE_DEPTH);
}

static void unlike_jobs_share_a_batch(void)
{
    fixture_run();
    EXPECT(load_decode(&mixed, gpu) == mixed.output_bytes);
    the_double.calls[CALL_UPLOAD] = 0;
    EXPECT(load_decode(&mixed, gpu) == mixed.output_bytes);
    EXPECT(mixed.count > QFS_PIPELINE_BATCH_JOBS && the_double.calls[CALL_UPLOAD] == 2);
}

static void the_largest_jobs_fit(void)
{
    struct qfs_method method;

    EXPECT(qfs_method_for_type("F64", &method));
    struct load load = load_uniform(method, 5);

    fixture_run();
    EXPECT(load_decode(&load, gpu) == load.output_bytes);
    load_free(&load);
}

static void expect_off_for_good(const char *reason)
{
    EXPECT(logged_once(reason) && state_has(reason));
    EVENTUALLY(!the_double.open);
    EXPECT(!settle() && !qfs_gpu_require(gpu));
    EXPECT(load_decode(&mixed, gpu) == 0 && log_lines == 1);
}

static void one_wrong_bit_stops_the_gpu(void)
{
    the_double.wrong_kernel = QFS_KERNEL_INT4;
    the_double.wrong_output = QFS_OUTPUT_BF16;
    fixture_run();
    EXPECT(load_decode(&tensor, gpu) == 0);
    expect_off_for_good("INT4 kernel disagrees with the CPU's in bf16");
}

static void each_output_type_is_checked(void)
{
    the_double.wrong_kernel = QFS_KERNEL_INT4;
    the_double.wrong_output = QFS_OUTPUT_F32;
    fixture_run();
    EXPECT(load_decode(&tensor, gpu) == tensor.output_bytes);
    EXPECT(load_decode(&mixed, gpu) < mixed.output_bytes);
    expect_off_for_good("INT4 kernel disagrees with the CPU's in f32");
}

/* Fails each call that a start and a decode make, one at a time. */
static void any_call_may_fail(void)
{
    unsigned calls[CALLS];

    fixture_run();
    load_decode(&tensor, gpu);
    for (enum call call = 0; call < CALLS; call++)
        calls[call] = the_double.calls[call];
    for (enum call call = 0; call < CALLS; call++) {
        EXPECT(calls[call] > 0);
        for (unsigned number = 1; number <= calls[call]; number++) {
            fixture_stop();
            double_reset();
            the_double.fail_at[call] = number;
            fixture_make(QFS_GPU_ANY, NEVER_MS, 0);
            (void)settle();
            EXPECT(load_decode(&tensor, gpu) < tensor.output_bytes);
            expect_off_for_good("injected failure");
        }
    }
}

static void running_out_of_memory_is_not_final(void)
{
    the_double.fail_at[CALL_LAUNCH] = 2;
    the_double.fail_kind = QFS_FAULT_BUSY;
    fixture_make(QFS_GPU_ANY, NEVER_MS, 0);
    EXPECT(settle() && load_decode(&tensor, gpu) == 0 && logged_once("injected"));
    EXPECT(settle() && load_decode(&tensor, gpu) == tensor.output_bytes);
    EXPECT(the_double.calls[CALL_OPEN] == 2);
}

static void *hold_a_batch(void *unused)
{
    struct load load = load_mixed(1);

    load_decode(&load, gpu);
    load_free(&load);
    return NULL;
}

static void the_cpu_works_while_every_batch_is_taken(void)
{
    pthread_t holders[QFS_PIPELINE_BATCHES];

    fixture_run();
    the_double.stall[CALL_WAIT] = true;
    for (size_t i = 0; i < QFS_PIPELINE_BATCHES; i++)
        EXPECT(pthread_create(&holders[i], NULL, hold_a_batch, NULL) == 0);
    EVENTUALLY(the_double.calls[CALL_WAIT] == QFS_PIPELINE_BATCHES);
    EXPECT(load_decode(&tensor, gpu) == 0);
    the_double.stall[CALL_WAIT] = false;
    for (size_t i = 0; i < QFS_PIPELINE_BATCHES; i++)
        EXPECT(pthread_join(holders[i], NULL) == 0);
    EXPECT(load_decode(&tensor, gpu) == tensor.output_bytes);
}

static void callers_share_the_batches(void)
{
    fixture_run();
    decode_in_crowd(gpu, 4);
    EXPECT(qfs_gpu_status(gpu).decoded_bytes > 0 && log_lines == 0);
    EXPECT(load_decode(&tensor, gpu) == tensor.output_bytes);
}

static void a_failure_among_many_callers_is_logged_once(void)
{
    the_double.fail_at[CALL_WAIT] = 20;
    the_double.fail_at[CALL_UPLOAD] = 21;
    fixture_run();
    decode_in_crowd(gpu, 4);
    /* The crowd may have done much of its work on the CPU. */
    load_decode(&mixed, gpu);
    expect_off_for_good("injected failure");
}

int main(void)
{
    unsigned passed = 0;

    tensor = load_uniform(qfs_method_int4(64), 40);
    mixed = load_mixed(100);
    passed += RUN_TEST(a_tensor_takes_a_few_overlapped_launches);
    passed += RUN_TEST(unlike_jobs_share_a_batch);
    passed += RUN_TEST(the_largest_jobs_fit);
    passed += RUN_TEST(one_wrong_bit_stops_the_gpu);
    passed += RUN_TEST(each_output_type_is_checked);
    passed += RUN_TEST(any_call_may_fail);
    passed += RUN_TEST(running_out_of_memory_is_not_final);
    passed += RUN_TEST(the_cpu_works_while_every_batch_is_taken);
    passed += RUN_TEST(callers_share_the_batches);
    passed += RUN_TEST(a_failure_among_many_callers_is_logged_once);
    load_free(&tensor);
    load_free(&mixed);
    printf("gpu_pipeline: %u passed, 0 failed\n", passed);
    return 0;
}
