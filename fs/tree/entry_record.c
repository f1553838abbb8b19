#include "fs/tree/entry_record.h"

#include <string.h>

/* The path follows, with its NUL. */
struct record {
    struct stat stat;
    uint32_t kind, view_index;
    char path[];
};

GBytes *qfs_entry_record_of(const struct qfs_entry *entry)
{
    size_t size = sizeof(struct record) + strlen(entry->path) + 1;
    struct record *record = g_malloc0(size);

    record->stat = entry->stat;
    record->kind = entry->kind;
    record->view_index = entry->view_index;
    memcpy(record->path, entry->path, size - sizeof *record);
    return g_bytes_new_take(record, size);
}

struct qfs_entry *qfs_entry_record_find(struct qfs_store *store, GBytes *record, GError **error)
{
    const struct record *fields = g_bytes_get_data(record, NULL);

    return qfs_tree_find(store, fields->path, fields->stat.st_ino, error);
}

struct qfs_entry *qfs_entry_record_restore(GBytes *record)
{
    const struct record *fields = g_bytes_get_data(record, NULL);
    g_autofree char *folder = g_path_get_dirname(fields->path);
    g_autofree char *name = g_path_get_basename(fields->path);
    struct qfs_entry *entry = qfs_entry_new(fields->kind, folder, name, &fields->stat);

    entry->view_index = fields->view_index;
    return entry;
}
