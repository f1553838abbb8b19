#include "fs/schedule/request.h"

#include "codec/base/text.h"

#include <glib.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct fuse_in_header *qfs_request_copy(const struct fuse_in_header *request)
{
    return g_memdup2(request, request->len);
}

uint64_t qfs_request_subject(const struct fuse_in_header *request)
{
    /* Nodes are hashes, or small, so a sum tells subjects apart. */
    uint64_t subject = request->nodeid + ((uint64_t)request->opcode << 32);

    switch (request->opcode) {
    case FUSE_LOOKUP:
        return subject + qfs_text_hash(request + 1);
    case FUSE_GETATTR:
    case FUSE_OPEN:
    case FUSE_READ:
    case FUSE_READDIRPLUS:
    case FUSE_RELEASE:
    case FUSE_STATFS:
        return subject;
    default:
        return 0;
    }
}

uint64_t qfs_request_used_handle(const struct fuse_in_header *request)
{
    bool uses = request->opcode == FUSE_READ || request->opcode == FUSE_READDIRPLUS;

    return uses ? ((const struct fuse_read_in *)(request + 1))->fh : 0;
}

uint64_t qfs_request_closed_handle(const struct fuse_in_header *request)
{
    bool closes = request->opcode == FUSE_RELEASE || request->opcode == FUSE_RELEASEDIR;

    return closes ? ((const struct fuse_release_in *)(request + 1))->fh : 0;
}

bool qfs_request_is_for_root_attributes(const struct fuse_in_header *request)
{
    return request->opcode == FUSE_GETATTR && request->nodeid == FUSE_ROOT_ID;
}

/* The kernel turns any fatal signal into a SIGKILL for each thread. */
bool qfs_request_caller_is_dying(uint32_t thread)
{
    static const char label[] = "\nSigPnd:";
    g_autofree char *path = g_strdup_printf("/proc/%u/status", thread);
    g_autofree char *facts = NULL;
    const char *found = g_file_get_contents(path, &facts, NULL, NULL) ? strstr(facts, label) : NULL;

    return found && (g_ascii_strtoull(found + strlen(label), NULL, 16) >> (SIGKILL - 1) & 1);
}

bool qfs_request_refuse(int connection, const struct fuse_in_header *request, int code)
{
    struct fuse_out_header reply = {sizeof reply, -code, request->unique};

    return write(connection, &reply, sizeof reply) == sizeof reply;
}
