/* Handlers for the contents of files. */
#include "fs/fuse/server.h"

#include "fs/log.h"

#include <stdatomic.h>

static void close_entry(struct qfs_server *server, const struct qfs_entry *entry)
{
    if (entry->text)
        return;
    qfs_asset_close(entry->asset);
    if (entry->kind == QFS_ENTRY_VIEW)
        qfs_catalog_keep_warm(server->tree->catalog, entry->asset);
}

static void handle_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(qfs_entry) entry = qfs_server_entry(request, inode);
    g_autoptr(GError) error = NULL;

    if (!entry)
        return;
    if ((file->flags & O_ACCMODE) != O_RDONLY) {
        fuse_reply_err(request, EROFS);
        return;
    }
    if (!entry->text && !qfs_asset_open(entry->asset, &error)) {
        /* ESTALE only makes the kernel look the name up again, and open what is there now. */
        if (error->code != ESTALE)
            qfs_log("%s", error->message);
        qfs_server_reply_error(request, error);
        return;
    }
    /* An inode's bytes never change, so its cached pages serve every later reader. */
    file->keep_cache = 1;
    if (fuse_reply_open(request, file) != 0)
        close_entry(server, entry);
}

static void handle_release(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    g_autoptr(qfs_entry) entry = qfs_server_entry(request, inode);

    if (entry) {
        close_entry(fuse_req_userdata(request), entry);
        fuse_reply_err(request, 0);
    }
}

/* The kernel takes a short reply for the end of the file and fills in zeros: it is all or EIO. */
static void reply_with_bytes(fuse_req_t request, const struct qfs_entry *entry, uint64_t offset,
                             size_t size)
{
    struct qfs_server *server = fuse_req_userdata(request);
    struct qfs_reader *reader = qfs_thread_reader;
    g_autoptr(GError) error = NULL;
    struct qfs_pieces pieces;
    bool ok = entry->kind == QFS_ENTRY_VIEW
                  ? qfs_reader_read(reader, entry->asset->image, offset, size, &pieces, &error)
                  : qfs_reader_read_source(reader, entry->asset->sources->files->pdata[0], offset,
                                           size, &pieces, &error);

    if (ok) {
        server->served_bytes += size;
        fuse_reply_iov(request, pieces.iov, pieces.count);
    } else {
        server->read_errors++;
        if (!atomic_exchange(&entry->asset->read_failed, true))
            qfs_log("%s", error->message);
        fuse_reply_err(request, EIO);
    }
    qfs_reader_release(reader);
}

static void handle_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                        struct fuse_file_info *file)
{
    g_autoptr(qfs_entry) entry = qfs_server_entry(request, inode);

    if (!entry)
        return;
    size = offset < entry->stat.st_size ? MIN(size, (size_t)(entry->stat.st_size - offset)) : 0;
    if (size == 0)
        fuse_reply_buf(request, NULL, 0);
    else if (entry->text)
        fuse_reply_buf(request, (const char *)g_bytes_get_data(entry->text, NULL) + offset, size);
    else
        reply_with_bytes(request, entry, (uint64_t)offset, size);
}

void qfs_file_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->open = handle_open;
    handlers->read = handle_read;
    handlers->release = handle_release;
}
