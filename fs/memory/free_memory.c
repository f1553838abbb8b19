#include "fs/memory/free_memory.h"

#include "fs/memory/cgroup.h"

/* Where each version of cgroups keeps its memory limits, and the usage that cannot be dropped. */
static const struct hierarchy {
    const char *limits[2];
    const char *anonymous, *shared, *mapped; /* in memory.stat */
} hierarchies[] = {
    {{"memory.max", "memory.high"}, "anon ", "shmem ", "file_mapped "},
    {{"memory.limit_in_bytes"}, "total_rss ", "total_shmem ", "total_mapped_file "},
};

static uint64_t less(uint64_t amount, uint64_t taken)
{
    return amount == UINT64_MAX ? amount : amount - MIN(amount, taken);
}

/* Lowers `memory` to what one cgroup allows. */
static void apply_group(struct qfs_free_memory *memory, const struct hierarchy *hierarchy,
                        const char *folder)
{
    uint64_t limit = UINT64_MAX;

    for (size_t i = 0; i < G_N_ELEMENTS(hierarchy->limits) && hierarchy->limits[i]; i++) {
        g_autofree char *text = qfs_cgroup_read(folder, hierarchy->limits[i]);
        uint64_t stated = qfs_cgroup_number(text, "");

        /* "No limit" is "max", which reads as 0, or a number near 2^63. */
        if (stated > 0 && stated < 1ULL << 62)
            limit = MIN(limit, stated);
    }
    if (limit == UINT64_MAX)
        return;

    g_autofree char *usage = qfs_cgroup_read(folder, "memory.stat");
    uint64_t shared = qfs_cgroup_number(usage, hierarchy->shared);
    uint64_t mapped = qfs_cgroup_number(usage, hierarchy->mapped);
    /* Shared memory that is mapped counts in both figures. */
    uint64_t held = qfs_cgroup_number(usage, hierarchy->anonymous) + MAX(shared, mapped);

    memory->limit = MIN(memory->limit, limit);
    memory->cgroup = MIN(memory->cgroup, less(limit, held));
}

struct qfs_free_memory qfs_free_memory_measure(const char *prefix)
{
    g_autofree char *totals = qfs_cgroup_read(prefix, "proc/meminfo");
    g_autoptr(GPtrArray) groups = qfs_cgroup_folders(prefix, "memory");
    /* "Available" counts mapped files, which are a running server's weights; but not shared memory.
     */
    uint64_t mapped =
        less(qfs_cgroup_number(totals, "Mapped:"), qfs_cgroup_number(totals, "Shmem:"));
    uint64_t total = qfs_cgroup_number(totals, "MemTotal:") * 1024;
    struct qfs_free_memory memory = {less(qfs_cgroup_number(totals, "MemAvailable:"), mapped) *
                                         1024,
                                     UINT64_MAX, total ? total : UINT64_MAX};

    for (guint group = 0; group < groups->len; group++) {
        for (size_t i = 0; i < G_N_ELEMENTS(hierarchies); i++)
            apply_group(&memory, &hierarchies[i], groups->pdata[group]);
    }
    return memory;
}

struct qfs_free_memory qfs_free_memory_less(struct qfs_free_memory memory, uint64_t size)
{
    return (struct qfs_free_memory){less(memory.machine, size), less(memory.cgroup, size),
                                    memory.limit};
}

bool qfs_free_memory_check(struct qfs_free_memory memory, uint64_t size, GError **error)
{
    uint64_t usable = MIN(memory.machine, memory.cgroup) / 8 * 7;
    g_autofree char *needed = g_format_size(size);
    g_autofree char *spare = g_format_size(usable);

    return size <= usable ||
           qfs_fail_as(error, ENOMEM, "it does not fit in memory: it needs %s, and %s can spare %s",
                       needed, memory.cgroup < memory.machine ? "the cgroup" : "the machine",
                       spare);
}
