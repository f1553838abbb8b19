/* No scheme can make a view this much larger than its source, so the tensors are made by hand. */
#include "codec/model/model.h"
#include "codec/model/open.h"
#include "tests/unit/support.h"

static bool check(uint64_t view_size, uint64_t stored_size, GError **error)
{
    g_autoptr(GPtrArray) tensors = qfs_tensors_new();

    for (int half = 0; half < 2; half++)
        g_ptr_array_add(tensors, qfs_tensor_new("w", "test", qfs_dtype_by_safetensors_name("BF16"),
                                                &(struct qfs_shape){1, {view_size / 4}}));
    return qfs_model_check_sizes(tensors, QFS_OUTPUT_BF16, stored_size, error);
}

static void a_view_may_be_256_times_its_source_and_64_mib(void **state)
{
    const uint64_t source = 1000000000;
    const uint64_t most = 256 * source + (64 << 20);
    GError *error = NULL;

    assert_true(check(most, source, NULL));
    assert_false(check(most + 4, source, &error));
    assert_error(&error, "over the limit of 256 times");
}

static void an_f32_view_may_be_twice_that(void **state)
{
    const uint64_t source = 1000000000;
    g_autoptr(GPtrArray) tensors = qfs_tensors_new();
    GError *error = NULL;

    g_ptr_array_add(tensors, qfs_tensor_new("w", "test", NULL,
                                            &(struct qfs_shape){1, {128 * source + (32 << 20)}}));
    for (unsigned type = 0; type < QFS_OUTPUT_TYPES; type++)
        assert_true(qfs_model_check_sizes(tensors, type, source, NULL));
    assert_false(qfs_model_check_sizes(tensors, QFS_OUTPUT_F32, source - 1, &error));
    assert_error(&error, "over the limit of 512 times");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_may_be_256_times_its_source_and_64_mib),
        cmocka_unit_test(an_f32_view_may_be_twice_that),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
