/* When a card is opened, left alone and released, over the double. */
#include "tests/gpu/fixture.h"

#include <pthread.h>
#include <stdio.h>

static struct load load;

static void a_small_gain_starts_nothing(void)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(!qfs_gpu_claim(gpu, CLAIMER, COST_MS) && !load_decode(&load, gpu));
    qfs_gpu_unclaim(gpu, CLAIMER, false);
    EXPECT(state_has("not needed") && the_double.calls[CALL_COUNT] == 0);
}

static void no_share_waits_for_a_slow_start(void)
{
    the_double.stall[CALL_OPEN] = true;
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(qfs_gpu_claim(gpu, CLAIMER, COST_MS + 1));
    EVENTUALLY(the_double.calls[CALL_OPEN] == 1);
    EXPECT(!load_decode(&load, gpu));
    the_double.stall[CALL_OPEN] = false;
    EVENTUALLY(load_decode(&load, gpu));
    EXPECT(state_has("Double 0") && the_double.calls[CALL_OPEN] == 1 && log_lines == 0);
}

static void the_context_ends_with_its_claim(void)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    for (int round = 0; round < 2; round++) {
        EXPECT(settle() && load_decode(&load, gpu));
        qfs_gpu_unclaim(gpu, CLAIMER, false);
        EXPECT(!the_double.open && the_double.buffer_bytes == 0 && !load_decode(&load, gpu));
    }
}

static void a_claimed_card_serves_nobody_else(void)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(settle() && !qfs_gpu_claim(gpu, "other", NEVER_MS) && !qfs_gpu_batch_get(gpu, "other"));
    EXPECT(!qfs_gpu_run(gpu, &load.tasks->job, load.tasks->input, load.output));
    qfs_gpu_unclaim(gpu, "other", false);
    EXPECT(load_decode(&load, gpu));
}

static void a_slow_driver_opens_no_context_once_the_gain_has_gone(void)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    for (unsigned round = 1; round <= 2; round++) {
        the_double.stall[CALL_COUNT] = true;
        EXPECT(qfs_gpu_claim(gpu, CLAIMER, NEVER_MS));
        EVENTUALLY(the_double.calls[CALL_COUNT] == round);
        if (round == 1)
            qfs_gpu_unclaim(gpu, CLAIMER, false);
        else
            EXPECT(qfs_gpu_claim(gpu, CLAIMER, COST_MS / 2));
        the_double.stall[CALL_COUNT] = false;
        EVENTUALLY(state_has("the CPU was quicker"));
        EXPECT(the_double.calls[CALL_OPEN] == 0);
    }
}

static void a_slower_card_is_left_alone(void)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(settle());
    qfs_gpu_unclaim(gpu, CLAIMER, true);
    EXPECT(!the_double.open && !settle() && logged_once("slower than the CPU"));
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
    EXPECT(load_decode(&load, gpu));
}

static void expect_left_alone_until_required(const char *reason, unsigned opens)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(!settle() && !settle() && logged_once(reason));
    EXPECT(the_double.calls[CALL_COUNT] == 1 && the_double.calls[CALL_OPEN] == opens);
    EXPECT(!the_double.open && !load_decode(&load, gpu));
    EXPECT(qfs_gpu_require(gpu) && load_decode(&load, gpu));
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
    EXPECT(settle() && load_decode(&load, gpu));
}

static void *resume_soon(void *stall)
{
    sleep_ms(50);
    atomic_store((atomic_bool *)stall, false);
    return NULL;
}

/* Starts in the background, and holds the opening up until a moment after this returns. */
static pthread_t start_slowly(void)
{
    pthread_t thread;

    the_double.stall[CALL_OPEN] = true;
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(qfs_gpu_claim(gpu, CLAIMER, NEVER_MS));
    EVENTUALLY(the_double.calls[CALL_OPEN] == 1);
    EXPECT(pthread_create(&thread, NULL, resume_soon, &the_double.stall[CALL_OPEN]) == 0);
    return thread;
}

static void a_claim_outlasts_an_opening_and_learns_its_cost(void)
{
    pthread_t thread = start_slowly();

    qfs_gpu_unclaim(gpu, CLAIMER, false);
    EXPECT(!the_double.open && !qfs_gpu_claim(gpu, CLAIMER, 50));
    EXPECT(pthread_join(thread, NULL) == 0);
}

static void freeing_during_a_start_releases_the_card(void)
{
    pthread_t thread = start_slowly();

    fixture_stop();
    EXPECT(the_double.calls[CALL_OPEN] == 1);
    EXPECT(pthread_join(thread, NULL) == 0);
}

static void a_required_card_is_released_while_idle_and_comes_back(void)
{
    fixture_make(QFS_GPU_ANY, 100, NEVER_MS);
    EXPECT(qfs_gpu_require(gpu));
    for (int round = 0; round < 2; round++) {
        EXPECT(load_decode(&load, gpu));
        EVENTUALLY(!the_double.open);
        EXPECT(the_double.buffer_bytes == 0 && qfs_gpu_status(gpu).index == QFS_GPU_ANY);
        EXPECT(state_has("idle") && log_lines == 0);
    }
}

static void *decode_on_gpu(void *unused)
{
    EXPECT(qfs_gpu_require(gpu) && load_decode(&load, gpu));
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
    EXPECT(qfs_gpu_require(gpu));
    while (the_double.calls[CALL_OPEN] < 3) {
        decode_in_crowd(gpu, 2);
        EXPECT(log_lines == 0);
    }
    EXPECT(qfs_gpu_status(gpu).decoded_bytes > 0);
}

int main(void)
{
    unsigned passed = 0;

    load = load_mixed(6);
    passed += RUN_TEST(a_small_gain_starts_nothing);
    passed += RUN_TEST(no_share_waits_for_a_slow_start);
    passed += RUN_TEST(the_context_ends_with_its_claim);
    passed += RUN_TEST(a_claimed_card_serves_nobody_else);
    passed += RUN_TEST(a_slow_driver_opens_no_context_once_the_gain_has_gone);
    passed += RUN_TEST(a_slower_card_is_left_alone);
    passed += RUN_TEST(having_no_gpu_is_not_logged);
    passed += RUN_TEST(a_missing_device_is_named);
    passed += RUN_TEST(the_named_device_is_used);
    passed += RUN_TEST(an_exclusive_card_is_left_alone);
    passed += RUN_TEST(a_full_card_is_left_alone);
    passed += RUN_TEST(a_card_found_full_is_closed_again);
    passed += RUN_TEST(a_spare_card_is_preferred);
    passed += RUN_TEST(a_busy_card_is_tried_again);
    passed += RUN_TEST(a_claim_outlasts_an_opening_and_learns_its_cost);
    passed += RUN_TEST(freeing_during_a_start_releases_the_card);
    passed += RUN_TEST(a_required_card_is_released_while_idle_and_comes_back);
    passed += RUN_TEST(a_slow_batch_is_not_idleness);
    passed += RUN_TEST(callers_may_race_with_releases);
    load_free(&load);
    printf("gpu_lifecycle: %u passed, 0 failed\n", passed);
    return 0;
}
