#include "codec/base/size.h"
#include "tests/unit/support.h"

static void sizes_that_fit_are_exact(void **state)
{
    assert_int_equal(qfs_size_add(UINT64_MAX - 2, 1), UINT64_MAX - 1);
    assert_int_equal(qfs_size_multiply(1ULL << 32, 1ULL << 31), 1ULL << 63);
    assert_int_equal(qfs_size_divide_up(0, 64), 0);
    assert_int_equal(qfs_size_divide_up(64, 64), 1);
    assert_int_equal(qfs_size_divide_up(65, 64), 2);
    assert_int_equal(qfs_size_divide_up(UINT64_MAX - 1, 4), 1ULL << 62);
    assert_int_equal(qfs_size_round_up(4097, 4096), 8192);
}

static void overflow_saturates(void **state)
{
    assert_int_equal(qfs_size_add(1ULL << 63, 1ULL << 63), QFS_SIZE_OVERFLOW);
    assert_int_equal(qfs_size_multiply(1ULL << 32, 1ULL << 32), QFS_SIZE_OVERFLOW);
    assert_int_equal(qfs_size_round_up(UINT64_MAX - 1, 4096), QFS_SIZE_OVERFLOW);
}

static void overflow_survives_later_steps(void **state)
{
    assert_int_equal(qfs_size_add(QFS_SIZE_OVERFLOW, 0), QFS_SIZE_OVERFLOW);
    assert_int_equal(qfs_size_multiply(QFS_SIZE_OVERFLOW, 0), QFS_SIZE_OVERFLOW);
    assert_int_equal(qfs_size_multiply(0, QFS_SIZE_OVERFLOW), QFS_SIZE_OVERFLOW);
    assert_int_equal(qfs_size_divide_up(QFS_SIZE_OVERFLOW, 256), QFS_SIZE_OVERFLOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_that_fit_are_exact),
        cmocka_unit_test(overflow_saturates),
        cmocka_unit_test(overflow_survives_later_steps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
