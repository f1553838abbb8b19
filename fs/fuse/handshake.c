#include "fs/fuse/handshake.h"

#include <linux/fuse.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* Every libfuse 3 reads requests of this version. Later features are asked for by flags. */
    MINOR_VERSION = 31,
    BACKGROUND_REQUESTS = 64,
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

/* An inode never changes, so no flag has the kernel look for changes to its bytes. */
static bool send_reply(int connection, const struct offer *offer, struct qfs_handshake wishes)
{
    uint32_t wanted = FUSE_ASYNC_READ | FUSE_ASYNC_DIO | FUSE_DO_READDIRPLUS |
                      FUSE_PARALLEL_DIROPS | FUSE_HAS_IOCTL_DIR | FUSE_MAX_PAGES |
                      FLAG_HAS_MORE_FLAGS | (wishes.wants_access_checks ? FUSE_POSIX_ACL : 0);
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

bool qfs_handshake(struct fuse_session *session, struct qfs_handshake wishes)
{
    struct fuse_buf buffer = {0};
    int received = fuse_session_receive_buf(session, &buffer);
    const struct offer *offer = buffer.mem;
    bool ok = received > 0 && offer->header.opcode == FUSE_INIT &&
              send_reply(fuse_session_fd(session), offer, wishes);

    /* libfuse serves nothing until it has seen INIT too. The kernel drops that second reply. */
    if (ok)
        fuse_session_process_buf(session, &buffer);
    free(buffer.mem);
    return ok && !fuse_session_exited(session);
}
