#include "fs/pin/passthrough.h"

#include <sys/ioctl.h>

/*
 * libfuse's own calls need a request in hand, and a file is let go long after its last one. These
 * are the kernel's, which the headers of most distributions do not have yet.
 */
struct backing_map {
    int32_t fd;
    uint32_t flags;
    uint64_t padding;
};

#define BACKING_OPEN _IOW(229, 1, struct backing_map)
#define BACKING_CLOSE _IOW(229, 2, uint32_t)

int qfs_passthrough_open(struct fuse_session *session, int fd, GError **error)
{
    int id = ioctl(fuse_session_fd(session), BACKING_OPEN, &(struct backing_map){.fd = fd});

    if (id <= 0)
        qfs_error_set(error, errno, true,
                      "FUSE passthrough needs Linux 6.9 with CONFIG_FUSE_PASSTHROUGH, and root "
                      "outside any user namespace");
    return MAX(id, 0);
}

void qfs_passthrough_close(struct fuse_session *session, int id)
{
    ioctl(fuse_session_fd(session), BACKING_CLOSE, &id);
}

#ifdef FUSE_CAP_PASSTHROUGH

bool qfs_passthrough_check_library(GError **error)
{
    return true;
}

void qfs_passthrough_want(struct fuse_conn_info *connection)
{
    connection->want |= connection->capable & FUSE_CAP_PASSTHROUGH;
}

void qfs_passthrough_use(struct fuse_file_info *file, int id)
{
    file->backing_id = id;
    file->keep_cache = 0;
}

#else

bool qfs_passthrough_check_library(GError **error)
{
    return qfs_fail_as(
        error, ENOSYS,
        "FUSE passthrough needs libfuse 3.17 or later, and this qfs was built with %d.%d",
        FUSE_MAJOR_VERSION, FUSE_MINOR_VERSION);
}

void qfs_passthrough_want(struct fuse_conn_info *connection)
{
}

void qfs_passthrough_use(struct fuse_file_info *file, int id)
{
}

#endif
