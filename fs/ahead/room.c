#include "fs/ahead/room.h"

#include <string.h>

/* Where each version of cgroups keeps its memory limits, and the usage that cannot be dropped. */
static const struct hierarchy {
    const char *controller; /* in /proc/self/cgroup */
    const char *root;
    const char *limits[2];
    const char *held[3]; /* in memory.stat */
} hierarchies[] = {
    {"0::", "/sys/fs/cgroup", {"memory.max", "memory.high"}, {"anon ", "shmem ", "file_mapped "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     {"memory.limit_in_bytes"},
     {"total_rss ", "total_shmem ", "total_mapped_file "}},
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

static uint64_t group_room(const struct hierarchy *hierarchy, const char *folder)
{
    uint64_t room = UINT64_MAX;

    for (size_t i = 0; i < G_N_ELEMENTS(hierarchy->limits) && hierarchy->limits[i]; i++) {
        g_autofree char *text = read_lines(folder, hierarchy->limits[i]);
        uint64_t limit = number_after(text, "");

        /* "No limit" is "max", which reads as 0, or a number near 2^63. */
        if (limit > 0 && limit < 1ULL << 62)
            room = MIN(room, limit);
    }
    if (room == UINT64_MAX)
        return room;

    g_autofree char *usage = read_lines(folder, "memory.stat");

    for (size_t i = 0; i < G_N_ELEMENTS(hierarchy->held); i++)
        room = less(room, number_after(usage, hierarchy->held[i]));
    return room;
}

/* In a container only the top of the path may exist, and then holds the container's own limit. */
static uint64_t hierarchy_room(const struct hierarchy *hierarchy, const char *prefix,
                               const char *memberships)
{
    const char *found = strstr(memberships, hierarchy->controller);
    uint64_t room = UINT64_MAX;

    if (!found)
        return room;
    found += strlen(hierarchy->controller);

    g_autofree char *group = g_strndup(found, strcspn(found, "\n"));

    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';

        g_autofree char *folder = g_strconcat(prefix, hierarchy->root, group, NULL);
        uint64_t own = group_room(hierarchy, folder);

        room = MIN(room, own);
    }
    return room;
}

struct qfs_room qfs_room_measure(const char *prefix)
{
    g_autofree char *totals = read_lines(prefix, "proc/meminfo");
    g_autofree char *memberships = read_lines(prefix, "proc/self/cgroup");
    /*
     * "Available" counts mapped files, which are a running server's weights; but not shared memory.
     */
    uint64_t mapped = less(number_after(totals, "Mapped:"), number_after(totals, "Shmem:"));
    struct qfs_room room = {less(number_after(totals, "MemAvailable:"), mapped) * 1024, UINT64_MAX};

    for (size_t i = 0; i < G_N_ELEMENTS(hierarchies); i++) {
        uint64_t own = hierarchy_room(&hierarchies[i], prefix, memberships);

        room.cgroup = MIN(room.cgroup, own);
    }
    return room;
}

struct qfs_room qfs_room_less(struct qfs_room room, uint64_t size)
{
    return (struct qfs_room){less(room.machine, size), less(room.cgroup, size)};
}

bool qfs_room_check(struct qfs_room room, uint64_t size, GError **error)
{
    uint64_t usable = MIN(room.machine, room.cgroup) / 8 * 7;
    g_autofree char *needed = g_format_size(size);
    g_autofree char *spare = g_format_size(usable);

    return size <= usable ||
           qfs_fail_as(error, ENOMEM, "it does not fit in memory: it needs %s, and %s can spare %s",
                       needed, room.cgroup < room.machine ? "the cgroup" : "the machine", spare);
}
