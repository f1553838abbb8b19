/* When a card is opened, left alone and released, over the double. */
#include "gpu/choose.h"
#include "tests/gpu/fixture.h"

#include <pthread.h>
#include <stdio.h>

static struct load load;

static void small_amounts_start_nothing(void)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(!qfs_gpu_wants(gpu, (size_t)256 << 10));
    EXPECT(load_decode(&load, gpu) == 0);
    EXPECT(state_has("not needed") && the_double.calls[CALL_COUNT] == 0);
    EXPECT(settle());
    EXPECT(!qfs_gpu_wants(gpu, (size_t)256 << 10) && qfs_gpu_wants(gpu, LARGE));
}

static void no_read_waits_for_a_slow_start(void)
{
    the_double.stall[CALL_OPEN] = true;
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(!qfs_gpu_wants(gpu, LARGE));
    EVENTUALLY(the_double.calls[CALL_OPEN] == 1);
    EXPECT(!qfs_gpu_wants(gpu, LARGE) && load_decode(&load, gpu) == 0);
    the_double.stall[CALL_OPEN] = false;
    EVENTUALLY(qfs_gpu_wants(gpu, LARGE));
    EXPECT(load_decode(&load, gpu) == load.output_bytes);
    EXPECT(state_has("Double 0") && the_double.calls[CALL_OPEN] == 1 && log_lines == 0);
}

static void having_no_gpu_is_not_logged(void)
{
    the_double.fail_at[CALL_COUNT] = 1;
    the_double.fail_kind = QFS_FAULT_ABSENT;
    fixture_make(QFS_GPU_ANY, NEVER_MS, 0);
    EXPECT(!settle() && !settle() && !qfs_gpu_require(gpu));
    EXPECT(state_has("injected") && log_lines == 0 && the_double.calls[CALL_COUNT] == 1);
}

static void a_missing_device_is_named(void)
{
    fixture_make(3, NEVER_MS, NEVER_MS);
    EXPECT(!qfs_gpu_require(gpu));
    EXPECT(state_has("there is no GPU 3") && log_lines == 0);
}

static void the_named_device_is_used(void)
{
    the_double.card_count = 2;
    fixture_make(1, NEVER_MS, NEVER_MS);
    EXPECT(qfs_gpu_require(gpu) && qfs_gpu_status(gpu).index == 1);
    EXPECT(load_decode(&load, gpu) == load.output_bytes);
}

static void expect_left_alone_until_required(const char *reason, unsigned opens)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(!settle() && !settle() && logged_once(reason));
    EXPECT(the_double.calls[CALL_COUNT] == 1 && the_double.calls[CALL_OPEN] == opens);
    EXPECT(!the_double.open && load_decode(&load, gpu) == 0);
    EXPECT(qfs_gpu_require(gpu) && load_decode(&load, gpu) == load.output_bytes);
}

static void an_exclusive_card_is_left_alone(void)
{
    the_double.cards[0].exclusive = true;
    expect_left_alone_until_required("exclusive mode", 0);
}

static void a_full_card_is_left_alone(void)
{
    the_double.cards[0].free_bytes = QFS_CARD_SPARE_BYTES - 1;
    expect_left_alone_until_required("nearly full", 0);
}

static void a_card_found_full_is_closed_again(void)
{
    the_double.cards[0].free_bytes = QFS_CARD_SPARE_BYTES - 1;
    the_double.free_needs_context = true;
    expect_left_alone_until_required("nearly full", 1);
}

static void a_spare_card_is_preferred(void)
{
    the_double.card_count = 2;
    the_double.cards[0].free_bytes = 0;
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(qfs_gpu_require(gpu) && qfs_gpu_status(gpu).index == 1);
}

static void a_busy_card_is_tried_again(void)
{
    the_double.card_count = 2;
    the_double.cards[0].free_bytes = 0;
    the_double.cards[1].free_bytes = 0;
    /* That the second card fails for a worse reason must not end the tries. */
    the_double.fail_at[CALL_DESCRIBE] = 2;
    fixture_make(QFS_GPU_ANY, NEVER_MS, 0);
    EXPECT(!settle() && !settle() && !settle() && the_double.calls[CALL_COUNT] == 3);
    EXPECT(logged_once("nearly full"));
    the_double.cards[0].free_bytes = QFS_CARD_SPARE_BYTES;
    EXPECT(settle() && load_decode(&load, gpu) == load.output_bytes);
}

static void *resume_soon(void *stall)
{
    sleep_ms(50);
    atomic_store((atomic_bool *)stall, false);
    return NULL;
}

/* Starts in the background, and holds the start up until a moment after this returns. */
static pthread_t start_slowly(void)
{
    pthread_t thread;

    the_double.stall[CALL_COUNT] = true;
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(!qfs_gpu_wants(gpu, LARGE));
    EVENTUALLY(the_double.calls[CALL_COUNT] == 1);
    EXPECT(pthread_create(&thread, NULL, resume_soon, &the_double.stall[CALL_COUNT]) == 0);
    return thread;
}

static void requiring_overrules_a_start_under_way(void)
{
    the_double.cards[0].exclusive = true;
    pthread_t thread = start_slowly();

    EXPECT(qfs_gpu_require(gpu));
    EXPECT(pthread_join(thread, NULL) == 0);
}

static void freeing_during_a_start_releases_the_card(void)
{
    pthread_t thread = start_slowly();

    fixture_stop();
    EXPECT(the_double.calls[CALL_OPEN] == 1);
    EXPECT(pthread_join(thread, NULL) == 0);
}

static void an_idle_card_is_released_and_comes_back(void)
{
    fixture_make(QFS_GPU_ANY, 100, NEVER_MS);
    for (int round = 0; round < 2; round++) {
        EVENTUALLY(settle() && load_decode(&load, gpu) == load.output_bytes);
        EVENTUALLY(!the_double.open);
        EXPECT(the_double.buffer_bytes == 0 && qfs_gpu_status(gpu).index == QFS_GPU_ANY);
        EXPECT(state_has("idle") && load_decode(&load, gpu) == 0 && log_lines == 0);
    }
}

static void *decode_on_gpu(void *unused)
{
    EVENTUALLY(settle() && load_decode(&load, gpu) == load.output_bytes);
    return NULL;
}

static void a_slow_batch_is_not_idleness(void)
{
    pthread_t thread;

    the_double.stall[CALL_WAIT] = true;
    fixture_make(QFS_GPU_ANY, 50, NEVER_MS);
    EXPECT(pthread_create(&thread, NULL, decode_on_gpu, NULL) == 0);
    EVENTUALLY(the_double.calls[CALL_WAIT] == 1);
    sleep_ms(200);
    EXPECT(the_double.open && qfs_gpu_status(gpu).index == 0);
    the_double.stall[CALL_WAIT] = false;
    EXPECT(pthread_join(thread, NULL) == 0);
    EVENTUALLY(!the_double.open);
}

static void callers_may_race_with_releases(void)
{
    fixture_make(QFS_GPU_ANY, 1, NEVER_MS);
    while (the_double.calls[CALL_OPEN] < 3 || qfs_gpu_status(gpu).decoded_bytes == 0) {
        decode_in_crowd(gpu, 6);
        EXPECT(log_lines == 0 && the_double.calls[CALL_OPEN] < 1000);
    }
}

int main(void)
{
    unsigned passed = 0;

    load = load_mixed(6);
    passed += RUN_TEST(small_amounts_start_nothing);
    passed += RUN_TEST(no_read_waits_for_a_slow_start);
    passed += RUN_TEST(having_no_gpu_is_not_logged);
    passed += RUN_TEST(a_missing_device_is_named);
    passed += RUN_TEST(the_named_device_is_used);
    passed += RUN_TEST(an_exclusive_card_is_left_alone);
    passed += RUN_TEST(a_full_card_is_left_alone);
    passed += RUN_TEST(a_card_found_full_is_closed_again);
    passed += RUN_TEST(a_spare_card_is_preferred);
    passed += RUN_TEST(a_busy_card_is_tried_again);
    passed += RUN_TEST(requiring_overrules_a_start_under_way);
    passed += RUN_TEST(freeing_during_a_start_releases_the_card);
    passed += RUN_TEST(an_idle_card_is_released_and_comes_back);
    passed += RUN_TEST(a_slow_batch_is_not_idleness);
    passed += RUN_TEST(callers_may_race_with_releases);
    load_free(&load);
    printf("gpu_lifecycle: %u passed, 0 failed\n", passed);
    return 0;
}
