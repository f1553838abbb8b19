#include "fs/pin/passthrough.h"

#include <sys/ioctl.h>

/* These are the kernel's, which the headers of most distributions do not have yet. */
struct backing_map {
    int32_t fd;
    uint32_t flags;
    uint64_t padding;
};

struct open_reply {
    uint64_t handle;
    uint32_t flags;
    int32_t backing_id;
};

#define OPEN_FLAG_PASSTHROUGH (1 << 7)
#define BACKING_OPEN _IOW(229, 1, struct backing_map)
#define BACKING_CLOSE _IOW(229, 2, uint32_t)

int qfs_passthrough_open(int connection, int fd, GError **error)
{
    int id = ioctl(connection, BACKING_OPEN, &(struct backing_map){.fd = fd});

    if (id <= 0)
        qfs_error_set(error, errno, true,
                      "FUSE passthrough needs Linux 6.9 with CONFIG_FUSE_PASSTHROUGH, and root "
                      "outside any user namespace");
    return MAX(id, 0);
}

void qfs_passthrough_close(int connection, int id)
{
    ioctl(connection, BACKING_CLOSE, &id);
}

int qfs_passthrough_reply(fuse_req_t request, uint64_t handle, int id)
{
    struct open_reply reply = {handle, OPEN_FLAG_PASSTHROUGH, id};

    return fuse_reply_buf(request, (const char *)&reply, sizeof reply);
}
