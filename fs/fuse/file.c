/* Handlers for the contents of files. */
#include "fs/fuse/server.h"

#include "fs/ahead/pull.h"
#include "fs/fuse/backing.h"
#include "fs/log.h"

#include <stdatomic.h>

/* A file handle says only whether its reads are a reader's own, which are worth running ahead of.
 */
enum {
    HANDLE_PLAIN,
    HANDLE_WATCHED,
};

static void close_entry(struct qfs_server *server, const struct qfs_entry *entry,
                        const struct fuse_file_info *file)
{
    if (entry->error)
        return;
    if (file->fh == HANDLE_WATCHED)
        qfs_ahead_leave(server->ahead, entry);
    if (qfs_pins_match(server->pins, entry))
        qfs_pins_release(server->pins, entry);
    qfs_asset_close(entry->asset);
    if (entry->kind != QFS_ENTRY_FILE)
        qfs_catalog_keep_warm(server->tree->catalog, entry->asset);
}

void qfs_file_answer_open(fuse_req_t request, struct qfs_entry *entry, struct fuse_file_info *file,
                          int backing_id)
{
    struct qfs_server *server = fuse_req_userdata(request);

    /* An inode's bytes never change, so its cached pages serve every later reader. */
    file->keep_cache = 1;
    if (backing_id) {
        qfs_backing_use(file, backing_id);
    } else if (entry->kind == QFS_ENTRY_VIEW && !qfs_is_pull(file->flags)) {
        file->fh = HANDLE_WATCHED;
        qfs_ahead_enter(server->ahead, entry);
    }
    if (fuse_reply_open(request, file) != 0)
        close_entry(server, entry, file);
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
    } else if (!entry->error && !qfs_asset_open(entry->asset, &error)) {
        /* ESTALE only makes the kernel look the name up again, and open what is there now. */
        if (error->code != ESTALE)
            qfs_log("%s", error->message);
        qfs_server_reply_error(request, error);
    } else if (qfs_pins_match(server->pins, entry)) {
        qfs_pins_open(server->pins, request, entry, file);
    } else {
        qfs_file_answer_open(request, entry, file, 0);
    }
}

static void handle_release(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    g_autoptr(qfs_entry) entry = qfs_server_entry(request, inode);

    if (entry) {
        close_entry(fuse_req_userdata(request), entry, file);
        fuse_reply_err(request, 0);
    }
}

/* The kernel takes a short reply for the end of the file and fills in zeros: it is all or EIO. */
static void reply_with_bytes(fuse_req_t request, const struct qfs_entry *entry,
                             struct qfs_range range)
{
    struct qfs_server *server = fuse_req_userdata(request);
    struct qfs_reader *reader = qfs_thread_reader;
    g_autoptr(GError) error = NULL;
    struct qfs_pieces pieces;
    bool ok = entry->kind == QFS_ENTRY_VIEW
                  ? qfs_reader_read(reader, qfs_entry_image(entry), range.offset, range.size,
                                    &pieces, &error)
                  : qfs_reader_read_source(reader, entry->asset->sources->files->pdata[0],
                                           range.offset, range.size, &pieces, &error);

    if (ok) {
        server->served_bytes += range.size;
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
    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(qfs_entry) entry = qfs_server_entry(request, inode);

    if (!entry)
        return;

    struct qfs_range range = {(uint64_t)offset,
                              MIN(size, (size_t)MAX(entry->stat.st_size - offset, 0))};

    if (range.size == 0) {
        fuse_reply_buf(request, NULL, 0);
    } else if (entry->kind == QFS_ENTRY_DOCUMENT || entry->error) {
        fuse_reply_buf(request, qfs_entry_text(entry) + offset, range.size);
    } else {
        if (file->fh == HANDLE_WATCHED && !(file->flags & O_DIRECT))
            qfs_ahead_note(server->ahead, entry, range);
        reply_with_bytes(request, entry, range);
    }
}

void qfs_file_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->open = handle_open;
    handlers->read = handle_read;
    handlers->release = handle_release;
}
