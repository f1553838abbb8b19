#include "fs/tree/entry.h"

struct qfs_entry *qfs_entry_new(enum qfs_entry_kind kind, const char *folder, const char *name,
                                const struct stat *stat)
{
    struct qfs_entry *entry = qfs_entry_ref(g_new0(struct qfs_entry, 1));

    entry->kind = kind;
    entry->path = qfs_path_join(folder, name);
    entry->name = g_strdup(name);
    entry->stat = *stat;
    return entry;
}

struct qfs_entry *qfs_entry_ref(struct qfs_entry *entry)
{
    entry->references++;
    return entry;
}

void qfs_entry_unref(struct qfs_entry *entry)
{
    if (--entry->references > 0)
        return;
    if (!entry->documents)
        g_free(entry->text);
    g_clear_pointer(&entry->documents, qfs_document_set_unref);
    g_clear_pointer(&entry->version, qfs_version_unref);
    g_clear_pointer(&entry->parent, qfs_entry_unref);
    g_free(entry->inner);
    g_free(entry->model_folder);
    g_free(entry->label);
    g_free(entry->name);
    g_free(entry->path);
    g_free(entry);
}

const struct qfs_keyed_view *qfs_entry_keyed_view(const struct qfs_entry *view)
{
    return view->version->parsed->views->pdata[view->view_index];
}
