#include "codec/base/remote/stream.h"

#include "codec/base/root.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"

#include <fcntl.h>
#include <sys/vfs.h>

enum {
    LONG_REQUEST = 1 << 20,
    /* Any FUSE store takes this whole. The parts of a longer read race, and so look like seeks. */
    WHOLE_REQUEST = 128 << 10,
    /* If one of the first few pages comes this quickly, the store had it already. */
    TRIAL_PAGES = 4,
    QUICK_US = 2000,
};

enum qfs_store_kind qfs_store_kind_of(int fd)
{
    struct statfs facts;

    switch (fstatfs(fd, &facts) == 0 ? (uint32_t)facts.f_type : 0) {
    case 0x65735546:
        return QFS_STORE_FUSE;
    case 0x00006969: /* NFS */
    case 0xFF534D42: /* CIFS */
    case 0xFE534D42: /* SMB 2 and 3 */
    case 0x00C36400: /* Ceph */
    case 0x01021997: /* 9P */
    case 0x0BD00BD0: /* Lustre */
        return QFS_STORE_NETWORK;
    default:
        return QFS_STORE_LOCAL;
    }
}

/* Through the page cache, FUSE makes short requests, and most stores drop the pages at each open.
 */
int qfs_remote_stream_open(int fd, enum qfs_store_kind kind)
{
    int stream = qfs_root_reopen(fd);

    if (stream >= 0) {
        fcntl(stream, F_SETFL, kind == QFS_STORE_FUSE ? O_DIRECT : 0);
        posix_fadvise(stream, 0, 0, POSIX_FADV_SEQUENTIAL);
    }
    return stream;
}

static bool stop_reading_directly(int stream)
{
    return (fcntl(stream, F_GETFL) & O_DIRECT) && fcntl(stream, F_SETFL, 0) == 0;
}

bool qfs_remote_stream_read(int stream, char *buffer, uint64_t size, uint64_t offset,
                            enum qfs_store_habit *habit)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t room = qfs_size_round_up(size, page);

    for (uint64_t done = 0; done < size;) {
        bool is_trial = *habit == QFS_STORE_UNKNOWN;
        uint64_t most = *habit == QFS_STORE_WAITS ? LONG_REQUEST : WHOLE_REQUEST;
        uint64_t length = is_trial ? page : MIN(room - done, most - done % most);
        gint64 began = g_get_monotonic_time();
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(stream, buffer + done, length, (off_t)(offset + done)));

        if (got > 0)
            done += (uint64_t)got;
        else if (got == 0 || errno != EINVAL || !stop_reading_directly(stream))
            return false;
        if (is_trial && got > 0 && g_get_monotonic_time() - began < QUICK_US)
            *habit = QFS_STORE_READS_AHEAD;
        else if (is_trial && done >= TRIAL_PAGES * page)
            *habit = QFS_STORE_WAITS;
    }
    return true;
}
