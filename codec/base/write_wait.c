#include "codec/base/write_wait.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/uio.h>

enum {
    DIRECT_UNIT = 4096,
    PATIENCE_US = G_USEC_PER_SEC,
    POLL_US = 1000,
};

/* On ext4 and XFS, a direct read that may not wait fails while a write holds the file's lock. */
static bool is_being_written(int fd)
{
    const off_t past_end = (off_t)1 << 62;
    _Alignas(DIRECT_UNIT) char unused[DIRECT_UNIT];
    bool is_locked =
        fcntl(fd, F_SETFL, O_DIRECT) == 0 &&
        preadv2(fd, &(struct iovec){unused, sizeof unused}, 1, past_end, RWF_NOWAIT) < 0 &&
        errno == EAGAIN;

    fcntl(fd, F_SETFL, 0);
    return is_locked;
}

bool qfs_write_wait(int fd)
{
    gint64 deadline = g_get_monotonic_time() + PATIENCE_US;

    while (is_being_written(fd)) {
        if (g_get_monotonic_time() > deadline)
            return false;
        g_usleep(POLL_US);
    }
    return true;
}
