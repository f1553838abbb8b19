/*
 * Usage: check_kernels [LEVEL | --time]
 *
 * Holds one CPU level, or all of them, against scalar C. With --time, also prints their speed.
 */
#include "codec/kernel/sample.h"
#include "tests/kernels/harness.h"

#include <stdio.h>
#include <string.h>

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77,
};

static const struct {
    const char *name;
    const char *needs;
} variants[] = {
    {"scalar", "nothing"},
    {"avx2", "an x86-64 CPU with AVX2 and FMA"},
    {"avx512", "an x86-64 CPU with AVX-512 F, BW and VL"},
    {"avx512-emulated", "an x86-64 build with SIMDe's headers (libsimde-dev)"},
    {"neon", "a 64-bit Arm CPU, or a build with aarch64.cmake"},
};

/* Returns NULL if the level cannot run here. */
static const struct qfs_cpu_level *find_level(const char *name)
{
#ifdef HAS_SIMDE
    extern qfs_kernel_fn *const kernels_avx512_emulated[];
    static const struct qfs_cpu_level emulated = {"avx512-emulated", kernels_avx512_emulated};

    if (strcmp(name, emulated.name) == 0)
        return &emulated;
#endif
    const struct qfs_cpu_level *best = qfs_cpu_select(name);

    return best && strcmp(best->name, name) == 0 ? best : NULL;
}

static void print_speeds(void)
{
    size_t count;
    const struct qfs_cpu_level *levels = qfs_cpu_levels(&count);
    struct qfs_sample sample;

    printf("%-16s", "GB/s");
    for (size_t column = 0; column < count * QFS_OUTPUT_TYPES; column++)
        printf("%8s %-4s", levels[column / QFS_OUTPUT_TYPES].name,
               qfs_output_name(column % QFS_OUTPUT_TYPES));
    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        printf("\n%-16s", sample.name);
        for (size_t column = 0; column < count * QFS_OUTPUT_TYPES; column++)
            printf("%13.1f", harness_time(harness_run_level, &levels[column / QFS_OUTPUT_TYPES],
                                          &sample.method, column % QFS_OUTPUT_TYPES));
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    bool timed = argc > 1 && strcmp(argv[1], "--time") == 0;
    const char *only = argc > 1 && !timed ? argv[1] : NULL;
    struct harness_tally tally = {0};
    unsigned skipped = 0;

    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        const struct qfs_cpu_level *level = find_level(variants[i].name);

        if (only && strcmp(only, variants[i].name) != 0)
            continue;
        if (level) {
            printf("checking %s\n", level->name);
            harness_check(level->name, harness_run_level, level, &tally);
        } else {
            printf("skipped %s: it needs %s\n", variants[i].name, variants[i].needs);
            skipped++;
        }
    }
    if (tally.passed + tally.failed == 0) {
        if (!skipped)
            fprintf(stderr, "usage: %s [LEVEL | --time]\n", argv[0]);
        return skipped ? EXIT_SKIPPED : EXIT_USAGE;
    }
    if (timed)
        print_speeds();
    printf("kernels: %u passed, %u failed\n", tally.passed, tally.failed);
    return tally.failed > 0;
}
