/* Holds every CPU level that runs here against scalar C. With --time, also prints their speed. */
#include "codec/kernel/sample.h"
#include "tests/kernels/harness.h"

#include <stdio.h>
#include <string.h>

static void print_speeds(const struct qfs_cpu_level *levels, size_t count)
{
    struct qfs_sample sample;

    printf("%-16s", "GB/s of bf16");
    for (size_t level = 0; level < count; level++)
        printf("%8s", levels[level].name);
    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        printf("\n%-16s", sample.name);
        for (size_t level = 0; level < count; level++)
            printf("%8.1f", harness_time(harness_run_level, &levels[level], &sample.method));
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    size_t count;
    const struct qfs_cpu_level *levels = qfs_cpu_levels(&count);
    struct harness_tally tally = {0};

    for (size_t level = 0; level < count; level++) {
        printf("checking %s\n", levels[level].name);
        harness_check(levels[level].name, harness_run_level, &levels[level], &tally);
    }
    if (argc > 1 && strcmp(argv[1], "--time") == 0)
        print_speeds(levels, count);
    printf("kernels: %u passed, %u failed\n", tally.passed, tally.failed);
    return tally.failed > 0;
}
