/* Plays loaders' patterns against a forecast, over a model of the page cache. */
#include "fs/ahead/forecast.h"
#include "tests/unit/support.h"

enum {
    TENSORS = 20,
    TENSOR_SIZE = 100 << 20,
    STEP = 64 << 10, /* the unit of the cache, and of a reader's misses */
    STEPS = TENSOR_SIZE / STEP,
};

struct trial {
    struct qfs_view *view;
    struct qfs_forecast *forecast;
    bool *cached, *read;
    uint64_t missed, pulled, unread, most_unread; /* in bytes */
};

static struct trial begin(uint64_t room)
{
    g_autoptr(GPtrArray) tensors = qfs_tensors_new();
    struct qfs_recipe recipe = {.verbatim = qfs_dtype_by_name("BF16"), .values = TENSOR_SIZE / 2};
    struct trial trial = {0};

    for (int i = 0; i < TENSORS; i++) {
        g_autofree char *name = g_strdup_printf("%d", i);
        struct qfs_tensor *tensor =
            qfs_tensor_new(name, "BF16", qfs_dtype_by_safetensors_name("BF16"),
                           &(struct qfs_shape){1, {recipe.values}});

        qfs_tensor_add_recipes(tensor, &recipe, 1);
        g_ptr_array_add(tensors, tensor);
    }
    trial.view = qfs_view_new(tensors, NULL, QFS_OUTPUT_BF16, NULL);
    trial.forecast = qfs_forecast_new(trial.view, room);
    trial.cached = g_new0(bool, (size_t)TENSORS *STEPS + 1);
    trial.read = g_new0(bool, (size_t)TENSORS *STEPS + 1);
    return trial;
}

static void end(struct trial *trial)
{
    qfs_forecast_free(trial->forecast);
    qfs_view_free(trial->view);
    g_free(trial->cached);
    g_free(trial->read);
}

/* Reads one step, after which run-ahead does all that it wants to. */
static void touch(struct trial *trial, size_t tensor, size_t step)
{
    size_t at = tensor * STEPS + step;
    struct qfs_range range = {at * STEP, STEP};

    trial->unread -= trial->cached[at] && !trial->read[at] ? STEP : 0;
    trial->read[at] = true;
    if (trial->cached[at])
        return;
    trial->cached[at] = true;
    trial->missed += STEP;
    if (!qfs_forecast_is_evidence(trial->view, range) || !qfs_forecast_note(trial->forecast, range))
        return;
    while (qfs_forecast_take(trial->forecast, &range)) {
        assert_true(range.offset + range.size <= trial->view->size);
        for (at = range.offset / STEP; at < (range.offset + range.size) / STEP; at++) {
            trial->pulled += trial->cached[at] ? 0 : STEP;
            trial->unread += trial->cached[at] ? 0 : STEP;
            trial->cached[at] = true;
        }
    }
    trial->most_unread = MAX(trial->most_unread, trial->unread);
}

static void the_header_and_scattered_reads_bring_in_nothing(void **state)
{
    struct trial trial = begin(UINT64_MAX);

    for (size_t step = 0; step < 32; step++)
        touch(&trial, 0, step);
    for (size_t i = 0; i < 200; i++)
        touch(&trial, i % TENSORS, 100 + i * 37 % 1000);
    assert_int_equal(trial.pulled, 0);
    end(&trial);
}

static void a_touch_on_each_tensor_brings_in_all(void **state)
{
    struct trial trial = begin(UINT64_MAX);

    for (size_t tensor = 0; tensor < TENSORS; tensor++)
        touch(&trial, tensor * 7 % TENSORS, 0);
    assert_int_equal(trial.pulled + trial.missed, (uint64_t)TENSORS * TENSOR_SIZE);
    assert_true(trial.missed <= (uint64_t)10 * STEP);
    end(&trial);
}

static void threads_in_one_tensor_are_led_to_its_end_and_no_further(void **state)
{
    struct trial trial = begin(UINT64_MAX);

    for (size_t step = 0; step < STEPS / 4; step++) {
        for (size_t thread = 0; thread < 4; thread++)
            touch(&trial, 5, thread * STEPS / 4 + step);
    }
    assert_true(trial.missed < TENSOR_SIZE / 10);
    assert_true(trial.unread <= QFS_AHEAD_CHUNK);
    end(&trial);
}

static void the_kernel_overrunning_a_tensor_earns_no_lead(void **state)
{
    struct trial trial = begin(UINT64_MAX);

    for (size_t step = 0; step < STEPS + 4 * QFS_KERNEL_WINDOW / STEP; step++)
        touch(&trial, 5, step);
    assert_true(trial.unread <= QFS_AHEAD_CHUNK);
    end(&trial);
}

static void a_tensor_parallel_rank_is_led_as_well(void **state)
{
    struct trial trial = begin(UINT64_MAX);

    for (size_t step = 0; step < STEPS; step += 4)
        touch(&trial, 5, step);
    assert_true(trial.missed < TENSOR_SIZE / 4 / 5);
    end(&trial);
}

static void a_view_larger_than_memory_streams_in_two_passes(void **state)
{
    const uint64_t room = 512 << 20;
    struct trial trial = begin(room);

    for (size_t tensor = 0; tensor < TENSORS; tensor++)
        touch(&trial, tensor, 0);
    for (size_t i = 0; i < TENSORS; i++) {
        for (size_t step = 0; step < STEPS; step++)
            touch(&trial, i < TENSORS / 2 ? 2 * i : 2 * i - TENSORS + 1, step);
    }
    assert_true(trial.missed < (uint64_t)TENSORS * TENSOR_SIZE / 10);
    assert_true(trial.most_unread < room / 2);
    end(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_header_and_scattered_reads_bring_in_nothing),
        cmocka_unit_test(a_touch_on_each_tensor_brings_in_all),
        cmocka_unit_test(threads_in_one_tensor_are_led_to_its_end_and_no_further),
        cmocka_unit_test(the_kernel_overrunning_a_tensor_earns_no_lead),
        cmocka_unit_test(a_tensor_parallel_rank_is_led_as_well),
        cmocka_unit_test(a_view_larger_than_memory_streams_in_two_passes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
