/* Handlers for the contents of files. */
#include "fs/fuse/server.h"

#include "fs/ahead/pull.h"
#include "fs/output/log.h"
#include "fs/pin/passthrough.h"
#include "fs/supervisor/quarantine.h"
#include "fs/tree/races.h"

#include <stdatomic.h>

void qfs_file_answer_open(fuse_req_t request, struct qfs_entry *entry, struct fuse_file_info *file,
                          int backing_id)
{
    struct qfs_server *server = fuse_req_userdata(request);

    /* An inode's bytes never change, so its cached pages serve every later reader. */
    file->keep_cache = 1;
    if (backing_id)
        qfs_passthrough_use(file, backing_id);
    if (fuse_reply_open(request, file) != 0)
        qfs_server_close(server, entry->stat.st_ino, file->fh);
}

/* Returns the entry that is now open. If there is none, answers the request and returns NULL. */
static struct qfs_entry *open_handle(fuse_req_t request, fuse_ino_t inode,
                                     struct fuse_file_info *file)
{
    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(qfs_entry) known = qfs_server_entry(request, inode);
    g_autoptr(GError) error = NULL;

    if (!known)
        return NULL;
    file->fh = qfs_thread_request;
    if (known->kind == QFS_ENTRY_VIEW && !qfs_is_pull(file->flags))
        file->fh |= QFS_HANDLE_WATCHED;

    struct qfs_entry *entry = qfs_nodes_open(server->nodes, known, file->fh, &error);

    if (entry)
        return entry;
    if (error->code == ESTALE)
        qfs_races_note_loss(server->races, known);
    else
        qfs_log("%s", error->message);
    qfs_server_reply_error(request, error);
    return NULL;
}

static void handle_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    struct qfs_server *server = fuse_req_userdata(request);

    if ((file->flags & O_ACCMODE) != O_RDONLY) {
        fuse_reply_err(request, EROFS);
        return;
    }

    g_autoptr(qfs_entry) entry = open_handle(request, inode, file);

    if (entry && qfs_pins_match(server->pins, entry))
        qfs_pins_open(server->pins, request, entry, file);
    else if (entry)
        qfs_file_answer_open(request, entry, file, 0);
}

static void handle_release(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    qfs_server_close(fuse_req_userdata(request), inode, file->fh);
    fuse_reply_err(request, 0);
}

static bool read_pieces(const struct qfs_entry *entry, struct qfs_range range,
                        struct qfs_pieces *pieces, GError **error)
{
    const struct qfs_source *first = entry->version->sources->files->pdata[0];

    if (!qfs_quarantine_enter(first, error))
        return false;
    return entry->kind == QFS_ENTRY_VIEW
               ? qfs_reader_read(qfs_thread_reader, qfs_entry_keyed_view(entry), range.offset,
                                 range.size, pieces, error)
               : qfs_reader_read_source(qfs_thread_reader, first, range.offset, range.size, pieces,
                                        error);
}

static void reply_with_failure(fuse_req_t request, struct qfs_version *version, const char *problem)
{
    struct qfs_server *server = fuse_req_userdata(request);

    server->read_errors++;
    if (!atomic_exchange(&version->read_failed, true))
        qfs_log("%s", problem);
    fuse_reply_err(request, EIO);
}

/* The kernel takes a short reply for the end of the file and fills in zeros: it is all or EIO. */
static void reply_with_bytes(fuse_req_t request, const struct qfs_entry *entry,
                             struct qfs_range range)
{
    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(GError) error = NULL;
    struct qfs_pieces pieces;

    if (read_pieces(entry, range, &pieces, &error)) {
        server->served_bytes += range.size;
        fuse_reply_iov(request, pieces.iov, pieces.count);
    } else {
        reply_with_failure(request, entry->version, error->message);
    }
    qfs_reader_release(qfs_thread_reader);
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

    /* An inherited version is parsed when it is first needed. */
    if (range.size > 0 && qfs_entry_holds_files(entry))
        qfs_version_examine(entry->version, NULL);
    if (range.size == 0) {
        fuse_reply_buf(request, NULL, 0);
    } else if (entry->kind == QFS_ENTRY_TEXT) {
        fuse_reply_buf(request, entry->text + offset, range.size);
    } else if (entry->version->problem) {
        reply_with_failure(request, entry->version, entry->version->problem);
    } else {
        if ((file->fh & QFS_HANDLE_WATCHED) && !(file->flags & O_DIRECT))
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
