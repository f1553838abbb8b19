#include "fs/fuse/handshake.h"

#include <linux/fuse.h>
#include <stdlib.h>
#include <unistd.h>

/* The kernel counts its requests up from 2, and never gets this far. */
#define NO_REQUEST (UINT64_C(1) << 62)

enum {
    /* Every libfuse 3 reads requests of this version. Later features are asked for by flags. */
    MINOR_VERSION = 31,
    /* An inode never changes, so no flag has the kernel look for changes to its bytes. */
    USUAL_FLAGS = FUSE_ASYNC_READ | FUSE_ASYNC_DIO | FUSE_DO_READDIRPLUS | FUSE_PARALLEL_DIROPS |
                  FUSE_HAS_IOCTL_DIR | FUSE_MAX_PAGES,
    /* Reads that a store keeps waiting count too, and at the limit all others wait behind them. */
    BACKGROUND_REQUESTS = UINT16_MAX,
    /* These and the structs are the kernel's, which most distributions' headers do not have yet. */
    FLAG_HAS_MORE_FLAGS = 1 << 30,
    MORE_FLAG_PASSTHROUGH = 1 << 5,
};

struct offer {
    struct fuse_in_header header;
    uint32_t major, minor, max_readahead, flags;
    uint32_t more_flags; /* only with FLAG_HAS_MORE_FLAGS */
};

struct reply {
    struct fuse_out_header header;
    uint32_t major, minor, max_readahead, flags;
    uint16_t max_background, congestion_threshold;
    uint32_t max_write, time_granularity;
    uint16_t max_pages, map_alignment;
    uint32_t more_flags, max_stack_depth;
    uint32_t unused[6];
};

static bool send_reply(int connection, const struct offer *offer, struct qfs_handshake wishes)
{
    uint32_t wanted =
        USUAL_FLAGS | FLAG_HAS_MORE_FLAGS | (wishes.wants_access_checks ? FUSE_POSIX_ACL : 0);
    struct reply reply = {
        .header = {sizeof reply, 0, offer->header.unique},
        .major = FUSE_KERNEL_VERSION,
        .minor = MINOR_VERSION,
        .max_readahead = offer->max_readahead,
        .flags = offer->flags & wanted,
        .max_background = BACKGROUND_REQUESTS,
        .congestion_threshold = BACKGROUND_REQUESTS,
        .max_write = 4096,
        .time_granularity = 1,
        .max_pages = (uint16_t)(QFS_READ_MAX / getpagesize()),
    };

    if (wishes.wants_passthrough && (offer->flags & FLAG_HAS_MORE_FLAGS)) {
        reply.more_flags = offer->more_flags & MORE_FLAG_PASSTHROUGH;
        reply.max_stack_depth = 1;
    }
    return write(connection, &reply, sizeof reply) == sizeof reply;
}

/* libfuse serves nothing until it has seen an INIT too. The kernel drops the reply to this one. */
bool qfs_handshake_resume(struct fuse_session *session)
{
    struct {
        struct offer offer;
        uint32_t unused[11];
    } request = {{{sizeof request, FUSE_INIT, NO_REQUEST},
                  FUSE_KERNEL_VERSION,
                  MINOR_VERSION,
                  .flags = USUAL_FLAGS}};

    fuse_session_process_buf(session, &(struct fuse_buf){sizeof request, .mem = &request});
    return !fuse_session_exited(session);
}

bool qfs_handshake(struct fuse_session *session, struct qfs_handshake wishes)
{
    struct fuse_buf buffer = {0};
    int received = fuse_session_receive_buf(session, &buffer);
    const struct offer *offer = buffer.mem;
    bool ok = received > 0 && offer->header.opcode == FUSE_INIT &&
              send_reply(fuse_session_fd(session), offer, wishes);

    free(buffer.mem);
    return ok && qfs_handshake_resume(session);
}
