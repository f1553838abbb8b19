#include "fs/memory/cgroup.h"

#include <string.h>

char *qfs_cgroup_read(const char *folder, const char *name)
{
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);
    char *text;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

uint64_t qfs_cgroup_number(const char *text, const char *label)
{
    while (text && !g_str_has_prefix(text, label)) {
        text = strchr(text, '\n');
        text = text ? text + 1 : NULL;
    }

    int64_t number = text ? g_ascii_strtoll(text + strlen(label), NULL, 10) : 0;

    return (uint64_t)MAX(number, 0);
}

GPtrArray *qfs_cgroup_folders(const char *prefix, const char *controller)
{
    g_autofree char *memberships = qfs_cgroup_read(prefix, "proc/self/cgroup");
    g_auto(GStrv) lines = g_strsplit(memberships, "\n", 0);
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);

    for (char **line = lines; *line; line++) {
        /* A line is NUMBER:CONTROLLERS:GROUP, and in version 2 it names no controllers. */
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);

        if (g_strv_length(fields) != 3)
            continue;

        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", 0);
        char *group = fields[2];

        if (*controllers && !g_strv_contains((const char *const *)controllers, controller))
            continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            *end = '\0';
            g_ptr_array_add(folders, g_strconcat(prefix, "/sys/fs/cgroup/",
                                                 *controllers ? controller : "", group, NULL));
        }
    }
    return folders;
}
