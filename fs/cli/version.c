#include "fs/cli/version.h"

#include "codec/kernel/cpu.h"

#include <fuse_lowlevel.h>
#include <glib.h>
#include <stdio.h>

void qfs_version_print(void)
{
    const struct qfs_cpu_level *cpu = qfs_cpu_select(g_getenv("QFS_CPU"));

    printf("qfs " QFS_VERSION ", on libfuse %s\nbuilt in:", fuse_pkgversion());
    for (size_t i = 0; qfs_cpu_built_in(i); i++)
        printf(" %s", qfs_cpu_built_in(i));
    printf("%s\n", QFS_HAS_CUDA ? " cuda" : "");
    if (cpu)
        printf("in use: %s\n", cpu->name);
}
