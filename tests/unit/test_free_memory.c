#include "fs/memory/budget.h"
#include "fs/memory/processors.h"
#include "tests/unit/support.h"

enum {
    KIB = 1024,
};

static void put(const char *path, const char *text)
{
    g_autofree char *folder = g_path_get_dirname(path);

    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    write_text(path, text);
}

static void mapped_files_are_not_free_memory(void **state)
{
    put("proc/meminfo",
        "MemAvailable: 900 kB\nMapped: 300 kB\nShmem: 100 kB\nShmemPmdMapped: 7 kB\n");

    struct qfs_free_memory room = qfs_free_memory_measure(".");

    assert_int_equal(room.machine, 700 * KIB);
    assert_int_equal(room.cgroup, UINT64_MAX);
}

static void the_tightest_limit_above_a_process_counts(void **state)
{
    put("proc/self/cgroup", "0::/pod/qfs\n");
    put("sys/fs/cgroup/pod/qfs/memory.max", "max\n");
    put("sys/fs/cgroup/pod/memory.max", "9000\n");
    put("sys/fs/cgroup/pod/memory.high", "8000\n");
    put("sys/fs/cgroup/pod/memory.stat", "anon 1000\nfile 6000\nshmem 200\nfile_mapped 30\n");
    assert_int_equal(qfs_free_memory_measure(".").cgroup, 6800);
    assert_int_equal(qfs_free_memory_measure(".").limit, 8000);
    put("sys/fs/cgroup/pod/memory.stat", "anon 1000\nshmem 200\nfile_mapped 500\n");
    assert_int_equal(qfs_free_memory_measure(".").cgroup, 6500);
}

static void a_container_of_the_first_version_sees_only_its_own_limit(void **state)
{
    put("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
    put("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 1000\n");
    assert_int_equal(qfs_free_memory_measure(".").cgroup, 4000);
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(qfs_free_memory_measure(".").cgroup, UINT64_MAX);
}

static void processors_follow_the_tightest_quota(void **state)
{
    unsigned all = qfs_processors_count(".");

    put("proc/self/cgroup", "3:cpu,cpuacct:/old\n0::/pod/qfs\n");
    put("sys/fs/cgroup/pod/qfs/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/old/cpu.cfs_period_us", "100000\n");
    assert_int_equal(qfs_processors_count("."), all);
    put("sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
    assert_int_equal(qfs_processors_count("."), MIN(all, 2));
    put("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "20000\n");
    assert_int_equal(qfs_processors_count("."), 1);
}

static void a_refusal_names_what_is_short(void **state)
{
    GError *error = NULL;

    assert_true(qfs_free_memory_check((struct qfs_free_memory){8000, UINT64_MAX}, 7000, &error));
    assert_false(qfs_free_memory_check((struct qfs_free_memory){8000, UINT64_MAX}, 7001, &error));
    assert_error(&error, "the machine can spare 7.0");
    assert_false(qfs_free_memory_check((struct qfs_free_memory){8000, 800}, 1000, &error));
    assert_error(&error, "the cgroup can spare 700");
}

static void the_shares_fit_any_limit(void **state)
{
    for (uint64_t limit = 64 << 20; limit < (uint64_t)1 << 42; limit += limit / 2) {
        struct qfs_budget budget = qfs_budget_divide(limit);

        assert_in_range(budget.blocks + budget.operands + budget.parses, 16 << 20, limit / 2);
        assert_in_range(budget.reserve, budget.blocks + budget.operands + budget.scratch,
                        limit / 2);
        assert_in_range(qfs_budget_threads(&budget), 4, budget.scratch >> 21);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(mapped_files_are_not_free_memory),
        scratch_test(the_tightest_limit_above_a_process_counts),
        scratch_test(a_container_of_the_first_version_sees_only_its_own_limit),
        cmocka_unit_test(the_shares_fit_any_limit),
        scratch_test(processors_follow_the_tightest_quota),
        cmocka_unit_test(a_refusal_names_what_is_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
