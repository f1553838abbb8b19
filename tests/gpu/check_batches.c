/* Batching, first-use checks and faults, over the double. */
#include "codec/kernel/method.h"
#include "tests/gpu/fixture.h"

#include <stdio.h>
#include <unistd.h>

static struct load tensor;
static struct load mixed;

static void a_tensor_takes_one_launch_and_no_copy_on_the_host(void)
{
    fixture_run();
    EXPECT(load_decode(&tensor, gpu) && qfs_gpu_status(gpu).decoded_bytes == tensor.size);
    unsigned with_probes = the_double.calls[CALL_LAUNCH];

    the_double.unregistered_bytes = 0;
    the_double.calls[CALL_UPLOAD] = 0;
    EXPECT(load_decode(&tensor, gpu) && with_probes > 1);
    EXPECT(the_double.calls[CALL_LAUNCH] == with_probes + 1 && the_double.calls[CALL_UPLOAD] == 1);
    /* All but its two ends, which share pages with other memory. */
    EXPECT(the_double.unregistered_bytes < 2 * (size_t)getpagesize());
}

static void unlike_jobs_share_an_upload(void)
{
    fixture_run();
    EXPECT(load_decode(&mixed, gpu));
    the_double.calls[CALL_UPLOAD] = 0;
    EXPECT(load_decode(&mixed, gpu));
    EXPECT(mixed.count > QFS_BATCH_JOBS && the_double.calls[CALL_UPLOAD] == 2);
}

static void inputs_may_outgrow_the_pinned_memory(void)
{
    struct qfs_method method;

    EXPECT(qfs_method_for_type("F64", &method));
    struct load load = load_uniform(method, 20);

    EXPECT(load.count * load.tasks->job.input_size > QFS_BATCH_PINNED_BYTES);
    the_double.uses_cpu_kernels = true;
    fixture_run();
    EXPECT(load_decode(&load, gpu));
    load_free(&load);
}

static void expect_off_for_good(const char *reason)
{
    EXPECT(logged_once(reason) && state_has(reason));
    EVENTUALLY(!the_double.open);
    EXPECT(!settle() && !qfs_gpu_require(gpu));
    EXPECT(!load_decode(&mixed, gpu) && log_lines == 1);
}

static void one_wrong_bit_stops_the_gpu(void)
{
    the_double.wrong_kernel = QFS_KERNEL_INT4;
    the_double.wrong_output = QFS_OUTPUT_BF16;
    fixture_run();
    EXPECT(!load_decode(&tensor, gpu) && qfs_gpu_status(gpu).decoded_bytes == 0);
    expect_off_for_good("INT4 kernel disagrees with the CPU's in bf16");
}

static void each_output_type_is_checked(void)
{
    the_double.wrong_kernel = QFS_KERNEL_INT4;
    the_double.wrong_output = QFS_OUTPUT_F32;
    the_double.uses_cpu_kernels = true;
    fixture_run();
    EXPECT(load_decode(&tensor, gpu) && !load_decode(&mixed, gpu));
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
        EXPECT(calls[call] > 0 || call == CALL_STEP);
        for (unsigned number = 1; number <= calls[call]; number++) {
            fixture_stop();
            double_reset();
            the_double.uses_cpu_kernels = true;
            the_double.fail_at[call] = number;
            fixture_make(QFS_GPU_ANY, NEVER_MS, 0);
            (void)settle();
            /* Memory that cannot be registered is only slower. */
            EXPECT(load_decode(&tensor, gpu) == (call == CALL_REGISTER));
            if (call != CALL_REGISTER)
                expect_off_for_good("injected failure");
        }
    }
}

static void running_out_of_memory_is_not_final(void)
{
    the_double.fail_at[CALL_STREAM_NEW] = 1;
    the_double.fail_kind = QFS_FAULT_BUSY;
    fixture_make(QFS_GPU_ANY, NEVER_MS, 0);
    EXPECT(settle() && !load_decode(&tensor, gpu) && logged_once("injected"));
    EXPECT(settle() && load_decode(&tensor, gpu) && the_double.calls[CALL_OPEN] == 2);
}

static void expect_refusal_while_every_batch_is_held(void)
{
    struct qfs_batch *held[QFS_GPU_BATCHES];

    for (size_t i = 0; i < QFS_GPU_BATCHES; i++) {
        held[i] = qfs_gpu_batch_get(gpu, CLAIMER);
        EXPECT(held[i]);
    }
    EXPECT(!load_decode(&tensor, gpu));
    for (size_t i = 0; i < QFS_GPU_BATCHES; i++)
        EXPECT(qfs_gpu_batch_put(gpu, held[i]));
    EXPECT(load_decode(&tensor, gpu));
}

static void the_cpu_works_while_every_batch_is_held(void)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(settle());
    expect_refusal_while_every_batch_is_held();
}

static void stuck_holders_do_not_stop_others_for_good(void)
{
    fixture_run();
    expect_refusal_while_every_batch_is_held();
}

static void callers_share_the_batches(void)
{
    the_double.uses_cpu_kernels = true;
    fixture_run();
    decode_in_crowd(gpu, 4);
    EXPECT(qfs_gpu_status(gpu).decoded_bytes > 0 && log_lines == 0);
    EXPECT(load_decode(&tensor, gpu));
}

static void a_failure_among_many_callers_is_logged_once(void)
{
    the_double.uses_cpu_kernels = true;
    the_double.fail_at[CALL_WAIT] = 20;
    the_double.fail_at[CALL_UPLOAD] = 21;
    fixture_run();
    EXPECT(decode_in_crowd(gpu, 4) > 0);
    expect_off_for_good("injected failure");
}

int main(void)
{
    unsigned passed = 0;

    tensor = load_uniform(qfs_method_int4(64), 4);
    mixed = load_mixed(260);
    passed += RUN_TEST(a_tensor_takes_one_launch_and_no_copy_on_the_host);
    passed += RUN_TEST(unlike_jobs_share_an_upload);
    passed += RUN_TEST(inputs_may_outgrow_the_pinned_memory);
    passed += RUN_TEST(one_wrong_bit_stops_the_gpu);
    passed += RUN_TEST(each_output_type_is_checked);
    passed += RUN_TEST(any_call_may_fail);
    passed += RUN_TEST(running_out_of_memory_is_not_final);
    passed += RUN_TEST(the_cpu_works_while_every_batch_is_held);
    passed += RUN_TEST(stuck_holders_do_not_stop_others_for_good);
    passed += RUN_TEST(callers_share_the_batches);
    passed += RUN_TEST(a_failure_among_many_callers_is_logged_once);
    load_free(&tensor);
    load_free(&mixed);
    printf("gpu_batches: %u passed, 0 failed\n", passed);
    return 0;
}
