/* Handlers for names and attributes. */
#include "fs/fuse/server.h"

#include "codec/base/scope.h"
#include "fs/fuse/caller.h"
#include "fs/tree/races.h"

#include <stdatomic.h>
#include <sys/statvfs.h>

/* With the life of a listing, this stays under the second within which changes must show. */
static const double trust_seconds = 0.5;

enum {
    DOT_ENTRIES = 2,
};

static struct fuse_entry_param entry_param(struct qfs_server *server, const struct qfs_entry *entry)
{
    double seconds = entry->is_outdated ? 0 : trust_seconds;

    return (struct fuse_entry_param){
        .ino = qfs_pins_node(server->pins, entry),
        .attr = entry->stat,
        .attr_timeout = seconds,
        /* The kernel would answer any other user from what it keeps. */
        .entry_timeout = entry->is_screened ? 0 : seconds,
    };
}

/* As qfs_server_entry(), but a directory has fresh attributes. Unless it `may_be_old`, it must
 * still be where it was. */
static struct qfs_entry *current_entry(fuse_req_t request, fuse_ino_t inode, bool may_be_old)
{
    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(qfs_entry) known = qfs_server_entry(request, inode);
    g_autoptr(GError) error = NULL;

    if (!known || !S_ISDIR(known->stat.st_mode))
        return g_steal_pointer(&known);

    struct qfs_entry *now = qfs_tree_refresh(server->store, known, &error);

    if (now && !qfs_caller_may_know(request, now)) {
        g_clear_pointer(&now, qfs_entry_unref);
        qfs_error_set(&error, ESTALE, false, "%s: it is out of reach", known->path);
    }
    if (!now && may_be_old)
        return g_steal_pointer(&known);
    if (!now)
        qfs_server_reply_error(request, error);
    return now;
}

/*
 * As current_entry(), for a caller who needs this permission of "others". A folder's inode can pass
 * to another that takes its path, as the root's does, and the kernel may have checked the old one.
 */
static struct qfs_entry *admitted_entry(fuse_req_t request, fuse_ino_t inode, mode_t permission,
                                        bool was_opened_earlier)
{
    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(qfs_entry) entry = current_entry(request, inode, false);

    if (!entry || !server->store->options.shared ||
        !(qfs_nodes_note_access(server->nodes, inode, &entry->stat) || was_opened_earlier) ||
        qfs_caller_may(request, &entry->stat, permission))
        return g_steal_pointer(&entry);
    fuse_reply_err(request, EACCES);
    return NULL;
}

struct lookup {
    struct qfs_server *server;
    bool is_contested;
};

/* Counts the look-up, unless the entry has to be held open and has changed already. */
static bool accepts(void *context, struct qfs_entry *entry, bool is_last_try)
{
    struct lookup *lookup = context;
    struct qfs_server *server = lookup->server;

    qfs_nodes_remember(server->nodes, entry);
    lookup->is_contested = qfs_races_is_contested(server->races, entry);
    if (!lookup->is_contested || qfs_races_hold(server->races, entry, qfs_thread_request) ||
        is_last_try)
        return true;
    qfs_nodes_forget(server->nodes, entry->stat.st_ino, 1);
    return false;
}

static void handle_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    struct lookup lookup = {fuse_req_userdata(request)};
    g_autoptr(qfs_entry) directory = admitted_entry(request, parent, S_IXOTH, false);
    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_entry) entry =
        directory ? qfs_tree_lookup(lookup.server->store, directory, name,
                                    &(struct qfs_tree_judge){accepts, &lookup}, &error)
                  : NULL;

    if (error)
        qfs_server_reply_error(request, error);
    if (!entry)
        return;

    struct fuse_entry_param param = entry_param(lookup.server, entry);
    bool is_shown = qfs_caller_may_know(request, entry);

    /* What is held can still be opened after a change, so the next open must ask again. */
    if (lookup.is_contested)
        param.entry_timeout = 0;
    if (!is_shown)
        fuse_reply_err(request, ENOENT);
    if (!is_shown || fuse_reply_entry(request, &param) != 0)
        qfs_nodes_forget(lookup.server->nodes, entry->stat.st_ino, 1);
}

static void handle_forget(fuse_req_t request, fuse_ino_t inode, uint64_t lookups)
{
    struct qfs_server *server = fuse_req_userdata(request);

    qfs_nodes_forget(server->nodes, qfs_node_inode(inode), lookups);
    fuse_reply_none(request);
}

/* Notes the root's attributes, unless `fresh` is NULL, and returns the last that were noted. */
static struct stat root_stat(struct qfs_server *server, const struct qfs_entry *fresh)
{
    QFS_LOCK_SCOPE(&server->lock);

    if (fresh)
        server->root_stat = fresh->stat;
    return server->root_stat.st_mode ? server->root_stat : server->root->stat;
}

static void handle_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    if (qfs_thread_avoids_store) {
        struct stat last = root_stat(fuse_req_userdata(request), NULL);

        fuse_reply_attr(request, &last, trust_seconds);
        return;
    }

    struct qfs_server *server = fuse_req_userdata(request);
    /* `qfs status` must get in while the store is unusable. */
    g_autoptr(qfs_entry) entry = current_entry(request, inode, inode == QFS_ROOT_NODE);

    if (entry && inode == QFS_ROOT_NODE)
        root_stat(fuse_req_userdata(request), entry);
    if (!entry)
        return;
    qfs_nodes_note_access(server->nodes, inode, &entry->stat);
    fuse_reply_attr(request, &entry->stat, trust_seconds);
}

static void handle_opendir(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    struct qfs_server *server = fuse_req_userdata(request);

    file->fh = qfs_thread_request;
    atomic_compare_exchange_strong(&server->first_folder_handle, &(uint64_t){0}, file->fh);
    fuse_reply_open(request, file);
}

static void handle_releasedir(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    struct qfs_server *server = fuse_req_userdata(request);
    QFS_LOCK_SCOPE(&server->lock);

    g_hash_table_remove(server->snapshots, GSIZE_TO_POINTER(file->fh));
    fuse_reply_err(request, 0);
}

/* Takes out the entries that a handle is listing, if any: they have one owner at a time. */
static GPtrArray *take_snapshot(struct qfs_server *server, uint64_t handle)
{
    QFS_LOCK_SCOPE(&server->lock);
    void *entries = NULL;

    g_hash_table_steal_extended(server->snapshots, GSIZE_TO_POINTER(handle), NULL, &entries);
    return entries;
}

static void keep_snapshot(struct qfs_server *server, uint64_t handle, GPtrArray *entries)
{
    QFS_LOCK_SCOPE(&server->lock);

    g_hash_table_insert(server->snapshots, GSIZE_TO_POINTER(handle), entries);
}

/* Entries come with their attributes, which spares a request for each. */
static void handle_readdirplus(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                               struct fuse_file_info *file)
{
    struct qfs_server *server = fuse_req_userdata(request);
    uint64_t first = server->first_folder_handle;
    g_autoptr(qfs_entry) directory =
        admitted_entry(request, inode, S_IROTH, first == 0 || file->fh < first);
    g_autoptr(GError) error = NULL;

    if (!directory)
        return;

    /* A folder is listed anew only at offset 0, so that offsets stay meaningful. */
    GPtrArray *entries = offset > 0 ? take_snapshot(server, file->fh) : NULL;
    g_autofree char *buffer = g_malloc(size);
    size_t used = 0;

    if (!entries)
        entries = qfs_tree_list(server->store, directory, &error);
    if (!entries) {
        qfs_server_reply_error(request, error);
        return;
    }

    g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(ino_t));

    for (off_t at = offset; at < (off_t)entries->len + DOT_ENTRIES; at++) {
        bool is_dot = at < DOT_ENTRIES;
        struct qfs_entry *entry = is_dot ? directory : entries->pdata[at - DOT_ENTRIES];

        if (!is_dot && !qfs_caller_may_know(request, entry))
            continue;

        struct fuse_entry_param param = entry_param(server, entry);
        const char *name = is_dot ? (at == 0 ? "." : "..") : entry->name;
        size_t needed =
            fuse_add_direntry_plus(request, buffer + used, size - used, name, &param, at + 1);

        if (needed > size - used)
            break;
        used += needed;
        if (is_dot)
            continue;
        qfs_nodes_remember(server->nodes, entry);
        g_array_append_val(listed, entry->stat.st_ino);
    }
    keep_snapshot(server, file->fh, entries);
    if (fuse_reply_buf(request, buffer, used) == 0)
        return;
    for (guint i = 0; i < listed->len; i++)
        qfs_nodes_forget(server->nodes, g_array_index(listed, ino_t, i), 1);
}

static void handle_statfs(fuse_req_t request, fuse_ino_t inode)
{
    struct qfs_server *server = fuse_req_userdata(request);
    qfs_autoclose int top = qfs_root_find(&server->store->root, ".", &(struct stat){0}, NULL);
    struct statvfs totals;

    /* A dead store's ENOTCONN would have this mount taken for dead. */
    if (top < 0 || fstatvfs(top, &totals) != 0)
        totals = (struct statvfs){.f_bsize = 512, .f_namemax = NAME_MAX};
    fuse_reply_statfs(request, &totals);
}

void qfs_directory_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->lookup = handle_lookup;
    handlers->forget = handle_forget;
    handlers->getattr = handle_getattr;
    handlers->opendir = handle_opendir;
    handlers->readdirplus = handle_readdirplus;
    handlers->releasedir = handle_releasedir;
    handlers->statfs = handle_statfs;
}
