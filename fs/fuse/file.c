/* Handlers for the contents of files. */
#include "fs/fuse/server.h"

#include "fs/ahead/pull.h"
#include "fs/output/log.h"
#include "fs/pin/passthrough.h"
#include "fs/supervisor/quarantine.h"
#include "fs/tree/races.h"

#include <stdatomic.h>

void qfs_file_answer_open(const struct qfs_open *open, struct qfs_entry *entry, int backing_id)
{
    struct qfs_server *server = fuse_req_userdata(open->request);
    /* An inode's bytes never change, so its cached pages serve every later reader. */
    struct fuse_file_info file = {.fh = open->handle, .keep_cache = 1};

    if (backing_id == QFS_PIN_ELSEWHERE) {
        qfs_server_close(server, entry->stat.st_ino, open->handle);
        qfs_races_note_loss(server->races, entry);
        qfs_races_note_retry(server->races, open->thread, entry);
        fuse_reply_err(open->request, ESTALE);
    } else if ((backing_id ? qfs_passthrough_reply(open->request, open->handle, backing_id)
                           : fuse_reply_open(open->request, &file)) != 0) {
        qfs_server_close(server, entry->stat.st_ino, open->handle);
    }
}

/* Running ahead fills the pages of the first node, which are of no use to the second. */
static uint64_t handle_for(const struct qfs_entry *entry, fuse_ino_t node, int flags)
{
    if (node & QFS_NODE_SECOND)
        return qfs_thread_request | QFS_HANDLE_SECOND;
    if (entry->kind == QFS_ENTRY_VIEW && !qfs_is_pull(flags))
        return qfs_thread_request | QFS_HANDLE_WATCHED;
    return qfs_thread_request;
}

static void open_entry(fuse_req_t request, fuse_ino_t node, struct qfs_entry *known, int flags)
{
    struct qfs_server *server = fuse_req_userdata(request);
    pid_t thread = fuse_req_ctx(request)->pid;
    bool may_be_retry = qfs_races_may_be_retry(server->races, thread, known);
    struct qfs_open open = {
        .request = request,
        .node = node,
        .handle = handle_for(known, node, flags),
        .thread = thread,
        .is_pull = qfs_is_pull(flags),
        .is_resent = qfs_thread_request_is_resent,
        .can_be_repeated = !may_be_retry && !qfs_thread_request_is_resent,
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_entry) entry = qfs_nodes_open(server->nodes, known, open.handle, &error);

    if (entry && entry->kind == QFS_ENTRY_VIEW) {
        qfs_pins_open(server->pins, &open, entry);
    } else if (entry) {
        qfs_file_answer_open(&open, entry, 0);
    } else {
        if (error->code == ESTALE)
            qfs_races_note_loss(server->races, known);
        else
            qfs_log("%s", error->message);
        qfs_server_reply_error(request, error);
    }
}

static void handle_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    if ((file->flags & O_ACCMODE) != O_RDONLY) {
        fuse_reply_err(request, EROFS);
        return;
    }

    g_autoptr(qfs_entry) known = qfs_server_entry(request, node);

    if (known)
        open_entry(request, node, known, file->flags);
}

static void handle_release(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    qfs_server_close(fuse_req_userdata(request), qfs_node_inode(node), file->fh);
    fuse_reply_err(request, 0);
}

static bool read_pieces(const struct qfs_entry *entry, struct qfs_range range, bool is_direct,
                        struct qfs_pieces *pieces, GError **error)
{
    const struct qfs_source *first = entry->version->sources->files->pdata[0];

    if (!qfs_quarantine_enter(first, error))
        return false;
    if (entry->kind != QFS_ENTRY_VIEW)
        return qfs_reader_read_source(qfs_thread_reader, first, range.offset, range.size, pieces,
                                      error);
    return (is_direct ? qfs_reader_read_direct : qfs_reader_read)(
        qfs_thread_reader, qfs_entry_keyed_view(entry), range.offset, range.size, pieces, error);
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
                             struct qfs_range range, bool is_direct)
{
    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(GError) error = NULL;
    struct qfs_pieces pieces;

    if (read_pieces(entry, range, is_direct, &pieces, &error)) {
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
        bool is_direct = file->flags & O_DIRECT;

        if ((file->fh & QFS_HANDLE_WATCHED) && !is_direct)
            qfs_ahead_note(server->ahead, entry, range);
        reply_with_bytes(request, entry, range, is_direct);
    }
}

void qfs_file_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->open = handle_open;
    handlers->read = handle_read;
    handlers->release = handle_release;
}
