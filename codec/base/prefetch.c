#include "codec/base/prefetch.h"

#include "codec/base/scope.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    HUGE_PAGE = 2 << 20,
    PIECE_SIZE = 4 * HUGE_PAGE,
    WAITING_MAX = 128,
    THREADS_MAX = 4,
    /* From Linux 5.14. Where a touch would raise SIGBUS, as past a file's end, this only fails. */
    ADVICE_POPULATE_READ = 22,
    /* From Linux 6.5, on every architecture. */
    SYSTEM_CALL_CACHESTAT = 451,
};

struct piece {
    void *memory;
    size_t size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct piece waiting[WAITING_MAX];
static uint64_t added, taken;
static unsigned threads;

/* Returns false if the calling thread is no longer needed. */
static bool take(struct piece *piece)
{
    QFS_LOCK_SCOPE(&lock);

    if (taken == added) {
        threads--;
        return false;
    }
    *piece = waiting[taken++ % WAITING_MAX];
    return true;
}

static void *work(void *unused)
{
    for (struct piece piece; take(&piece); munmap(piece.memory, piece.size)) {
        madvise(piece.memory, piece.size, MADV_HUGEPAGE);
        if (madvise(piece.memory, piece.size, ADVICE_POPULATE_READ) != 0 && errno == EINVAL)
            madvise(piece.memory, piece.size, MADV_WILLNEED);
    }
    return NULL;
}

static bool add(struct piece piece)
{
    QFS_LOCK_SCOPE(&lock);
    pthread_t thread;

    if (threads < THREADS_MAX && pthread_create(&thread, NULL, work, NULL) == 0) {
        pthread_detach(thread);
        threads++;
    }
    if (threads == 0 || added - taken == WAITING_MAX)
        return false;
    waiting[added++ % WAITING_MAX] = piece;
    return true;
}

uint64_t qfs_cached_size(int fd, uint64_t offset, uint64_t size)
{
    const uint64_t range[] = {offset, size};
    uint64_t pages[5] = {0}; /* the first count is of those in the cache */

    syscall(SYSTEM_CALL_CACHESTAT, fd, range, pages, 0);
    return pages[0] * (uint64_t)getpagesize();
}

/* A read with RWF_NOWAIT would tell too, but it puts a small page where the huge one should go. */
void qfs_prefetch(int fd, uint64_t offset, uint64_t size)
{
    if (size == 0 || qfs_cached_size(fd, offset, size) >= size)
        return;
    for (uint64_t at = offset / HUGE_PAGE * HUGE_PAGE; at < offset + size; at += PIECE_SIZE) {
        struct piece piece = {.size = MIN(PIECE_SIZE, offset + size - at)};

        piece.memory = mmap(NULL, piece.size, PROT_READ, MAP_PRIVATE, fd, (off_t)at);
        if (piece.memory == MAP_FAILED)
            return;
        if (!add(piece)) {
            munmap(piece.memory, piece.size);
            return;
        }
    }
}
