#include "codec/base/mount_facts.h"

#include <glib.h>
#include <string.h>
#include <sys/sysmacros.h>

char *qfs_mount_facts_table(void)
{
    char *table = NULL;

    return g_file_get_contents("/proc/self/mountinfo", &table, NULL, NULL) ? table : NULL;
}

char *qfs_mount_facts_of(dev_t device)
{
    g_autofree char *number = g_strdup_printf(" %u:%u ", major(device), minor(device));
    g_autofree char *table = qfs_mount_facts_table();

    if (!table)
        return NULL;

    const char *line = strstr(table, number);
    const char *end = line ? strstr(line, " - ") : NULL;

    return end ? g_strndup(end + 3, strcspn(end + 3, "\n")) : NULL;
}
