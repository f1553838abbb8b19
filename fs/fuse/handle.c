#include "fs/fuse/handle.h"

#include "fs/store/entries.h"

static void close_asset(struct qfs_server *server, const struct qfs_entry *entry)
{
    if (entry->error)
        return;
    qfs_asset_close(entry->asset);
    if (entry->kind != QFS_ENTRY_FILE)
        qfs_catalog_keep_warm(server->tree->catalog, entry->asset);
}

static bool open_asset(struct qfs_server *server, const struct qfs_entry *entry, GError **error)
{
    if (!entry->error && !qfs_asset_open(entry->asset, error))
        return false;
    if (qfs_entries_access_holds(server->tree, entry))
        return true;
    close_asset(server, entry);
    return qfs_fail_as(error, ESTALE, "%s: its permissions have changed", entry->path);
}

struct qfs_entry *qfs_handle_open(struct qfs_server *server, struct qfs_entry *known,
                                  uint64_t handle, GError **error)
{
    if (!open_asset(server, known, error))
        return NULL;
    if (qfs_nodes_open(server->nodes, known, handle))
        return qfs_entry_ref(known);
    close_asset(server, known);

    g_autoptr(qfs_entry) newer = qfs_nodes_get(server->nodes, known->stat.st_ino);

    return newer ? qfs_handle_open(server, newer, handle, error)
                 : qfs_null(qfs_fail_as(error, ESTALE, "%s: it has gone", known->path));
}

void qfs_handle_close(struct qfs_server *server, const struct qfs_entry *entry, uint64_t handle)
{
    bool is_watched;

    if (!qfs_nodes_close(server->nodes, entry->stat.st_ino, handle, &is_watched))
        return;
    if (!is_watched)
        qfs_ahead_leave(server->ahead, entry);
    close_asset(server, entry);
}
