#include "tests/gpu/fixture.h"

#include "gpu/setup.h"

#include <stdio.h>
#include <string.h>

struct qfs_gpu *gpu;
atomic_uint log_lines;

static char last_line[2 * QFS_GPU_TEXT_MAX];

static void remember(const char *sentence)
{
    (void)snprintf(last_line, sizeof last_line, "%s", sentence);
    log_lines++;
}

void fixture_make(int index, int64_t idle_ms, int64_t retry_ms)
{
    struct qfs_gpu_options options = {.index = index, .cpu = qfs_cpu_select(NULL), .log = remember};
    struct qfs_gpu_setup setup = {&double_backend, idle_ms, retry_ms, COST_MS};

    log_lines = 0;
    gpu = qfs_gpu_new_with(&options, &setup);
    EXPECT(gpu);
}

void fixture_run(void)
{
    fixture_make(QFS_GPU_ANY, NEVER_MS, NEVER_MS);
    EXPECT(qfs_gpu_require(gpu));
}

void fixture_stop(void)
{
    qfs_gpu_free(gpu);
    gpu = NULL;
    EXPECT(!the_double.open);
}

bool settle(void)
{
    qfs_gpu_unclaim(gpu, CLAIMER, false);
    qfs_gpu_claim(gpu, CLAIMER, NEVER_MS);
    EVENTUALLY(!state_has("starting CUDA"));
    return qfs_gpu_status(gpu).index != QFS_GPU_ANY;
}

bool state_has(const char *text)
{
    struct qfs_gpu_status status = qfs_gpu_status(gpu);

    return strstr(status.state, text) != NULL;
}

bool logged_once(const char *text)
{
    return log_lines == 1 && strstr(last_line, text);
}

unsigned fixture_test(const char *name, void (*test)(void))
{
    printf("%s\n", name);
    (void)fflush(stdout);
    double_reset();
    test();
    fixture_stop();
    return 1;
}
