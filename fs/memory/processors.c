#include "fs/memory/processors.h"

#include "codec/base/size.h"
#include "fs/memory/cgroup.h"

#include <sched.h>
#include <string.h>

/* Version 2 has the quota and its period in one file, and version 1 in two. Returns 0 for none. */
static uint64_t quota_of(const char *folder)
{
    g_autofree char *both = qfs_cgroup_read(folder, "cpu.max");
    g_autofree char *quota = qfs_cgroup_read(folder, "cpu.cfs_quota_us");
    g_autofree char *period = qfs_cgroup_read(folder, "cpu.cfs_period_us");
    const char *second = strchr(both, ' ');

    return qfs_size_divide_up(qfs_cgroup_number(second ? both : quota, ""),
                              MAX(qfs_cgroup_number(second ? second : period, ""), 1));
}

unsigned qfs_processors_count(const char *prefix)
{
    g_autoptr(GPtrArray) folders = qfs_cgroup_folders(prefix, "cpu");
    cpu_set_t allowed;
    uint64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? (uint64_t)CPU_COUNT(&allowed)
                         : CPU_SETSIZE;

    for (guint i = 0; i < folders->len; i++) {
        uint64_t quota = quota_of(folders->pdata[i]);

        if (quota > 0)
            count = MIN(count, quota);
    }
    return (unsigned)count;
}
