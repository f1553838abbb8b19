#include "fs/ahead/pull.h"

#include "codec/base/scope.h"

bool qfs_pull_open(struct qfs_pull *pull, int directory, const char *path)
{
    *pull = (struct qfs_pull){
        openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | QFS_PULL_FLAGS)};
    if (pull->fd < 0)
        return false;
    /*
     * The first doubles what one call may ask for. The second stops the kernel's own read-ahead,
     * which would overrun the range.
     */
    posix_fadvise(pull->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    posix_fadvise(pull->fd, 0, 0, POSIX_FADV_RANDOM);
    return true;
}

/* Waits for the oldest range, by reading its last byte, and puts another in its place. */
static bool rotate(struct qfs_pull *pull, uint64_t end)
{
    uint64_t awaited = pull->ends[pull->oldest];
    char last;

    pull->ends[pull->oldest] = end;
    pull->oldest = (pull->oldest + 1) % QFS_PULL_DEPTH;
    return awaited == 0 || pread(pull->fd, &last, 1, (off_t)awaited - 1) >= 0;
}

/*
 * The kernel silently cuts such a request to a limit of its own, so each is repeated from a little
 * further on. Pages that an earlier call has covered cost next to nothing.
 */
static void request_pages(int fd, uint64_t offset, uint64_t size)
{
    const uint64_t widest = 1 << 20;
    const uint64_t step = 256 << 10;

    for (uint64_t at = 0; at < size; at += step)
        posix_fadvise(fd, (off_t)(offset + at), (off_t)MIN(size - at, widest - at % widest),
                      POSIX_FADV_WILLNEED);
}

bool qfs_pull_range(struct qfs_pull *pull, struct qfs_range range)
{
    request_pages(pull->fd, range.offset, range.size);
    return rotate(pull, range.offset + range.size);
}

bool qfs_pull_finish(struct qfs_pull *pull)
{
    for (int i = 0; i < QFS_PULL_DEPTH; i++) {
        if (!rotate(pull, 0))
            return false;
    }
    return true;
}

void qfs_pull_close(struct qfs_pull *pull)
{
    qfs_fd_clear(&pull->fd);
}
