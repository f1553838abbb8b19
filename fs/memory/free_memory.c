#include "fs/memory/free_memory.h"

#include <string.h>

/* Where each version of cgroups keeps its memory limits, and the usage that cannot be dropped. */
static const struct hierarchy {
    const char *controller; /* in /proc/self/cgroup */
    const char *root;
    const char *limits[2];
    const char *anonymous, *shared, *mapped; /* in memory.stat */
} hierarchies[] = {
    {"0::", "/sys/fs/cgroup", {"memory.max", "memory.high"}, "anon ", "shmem ", "file_mapped "},
    {":memory:",
     "/sys/fs/cgroup/memory",
     {"memory.limit_in_bytes"},
     "total_rss ",
     "total_shmem ",
     "total_mapped_file "},
};

/* A file's text after a newline, so that every line has one before it. Missing files are empty. */
static char *read_lines(const char *folder, const char *name)
{
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);
    g_autofree char *text = NULL;

    g_file_get_contents(path, &text, NULL, NULL);
    return g_strconcat("\n", text, NULL);
}

static uint64_t number_after(const char *lines, const char *label)
{
    g_autofree char *start = g_strconcat("\n", label, NULL);
    const char *found = strstr(lines, start);

    return found ? g_ascii_strtoull(found + strlen(start), NULL, 10) : 0;
}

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
        g_autofree char *text = read_lines(folder, hierarchy->limits[i]);
        uint64_t stated = number_after(text, "");

        /* "No limit" is "max", which reads as 0, or a number near 2^63. */
        if (stated > 0 && stated < 1ULL << 62)
            limit = MIN(limit, stated);
    }
    if (limit == UINT64_MAX)
        return;

    g_autofree char *usage = read_lines(folder, "memory.stat");
    uint64_t shared = number_after(usage, hierarchy->shared);
    uint64_t mapped = number_after(usage, hierarchy->mapped);
    /* Shared memory that is mapped counts in both figures. */
    uint64_t held = number_after(usage, hierarchy->anonymous) + MAX(shared, mapped);

    memory->limit = MIN(memory->limit, limit);
    memory->cgroup = MIN(memory->cgroup, less(limit, held));
}

/* In a container only the top of the path may exist, and then holds the container's own limit. */
static void apply_hierarchy(struct qfs_free_memory *memory, const struct hierarchy *hierarchy,
                            const char *prefix, const char *memberships)
{
    const char *found = strstr(memberships, hierarchy->controller);

    if (!found)
        return;
    found += strlen(hierarchy->controller);

    g_autofree char *group = g_strndup(found, strcspn(found, "\n"));

    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';

        g_autofree char *folder = g_strconcat(prefix, hierarchy->root, group, NULL);

        apply_group(memory, hierarchy, folder);
    }
}

struct qfs_free_memory qfs_free_memory_measure(const char *prefix)
{
    g_autofree char *totals = read_lines(prefix, "proc/meminfo");
    g_autofree char *memberships = read_lines(prefix, "proc/self/cgroup");
    /* "Available" counts mapped files, which are a running server's weights; but not shared memory.
     */
    uint64_t mapped = less(number_after(totals, "Mapped:"), number_after(totals, "Shmem:"));
    uint64_t total = number_after(totals, "MemTotal:") * 1024;
    struct qfs_free_memory memory = {less(number_after(totals, "MemAvailable:"), mapped) * 1024,
                                     UINT64_MAX, total ? total : UINT64_MAX};

    for (size_t i = 0; i < G_N_ELEMENTS(hierarchies); i++)
        apply_hierarchy(&memory, &hierarchies[i], prefix, memberships);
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
