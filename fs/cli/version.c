#include "fs/cli/version.h"

#include "gpu/gpu.h"

#include <fuse_lowlevel.h>
#include <glib.h>
#include <stdio.h>

void qfs_version_print(void)
{
    const struct qfs_cpu_level *cpu = qfs_cpu_select(g_getenv("QFS_CPU"));
    struct qfs_gpu *gpu = cpu ? qfs_gpu_new(&(struct qfs_gpu_options){QFS_GPU_ANY, cpu}) : NULL;

    printf("qfs " QFS_VERSION ", on libfuse %s\nbuilt in:", fuse_pkgversion());
    for (size_t i = 0; qfs_cpu_built_in(i); i++)
        printf(" %s", qfs_cpu_built_in(i));
    printf("%s\n", QFS_HAS_CUDA ? " cuda" : "");
    if (!gpu)
        return;

    bool has_card = qfs_gpu_require(gpu);
    struct qfs_gpu_status status = qfs_gpu_status(gpu);

    if (has_card)
        printf("in use: %s, and cuda:%d (%s) for large reads\n", cpu->name, status.index,
               status.state);
    else
        printf("in use: %s (no GPU: %s)\n", cpu->name, status.state);
    qfs_gpu_free(gpu);
}
