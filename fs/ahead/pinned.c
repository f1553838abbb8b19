#include "fs/ahead/pinned.h"

#include "codec/base/scope.h"
#include "codec/view/block.h"
#include "fs/ahead/room.h"
#include "fs/read/team.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    /* Many huge pages, so that two threads seldom wait for the same one. */
    SHARE_SIZE = 16 << 20,
};

struct fill {
    struct qfs_engine *engine;
    const struct qfs_image *image;
    char *memory;
    _Atomic uint64_t next_share_at;
    _Atomic(GError *) error;
};

int qfs_pinned_space_open(GError **error)
{
    qfs_autoclose int context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
    int space = -1;

    /* A size of 0 lifts tmpfs's limit of half the memory: qfs_pinned_fill() has its own. */
    if (context >= 0 &&
        syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "huge", "always", 0) == 0 &&
        syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "size", "0", 0) == 0 &&
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        space = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    if (space < 0 && errno == EPERM)
        qfs_error_set(error, EPERM, false, "it needs root (CAP_SYS_ADMIN)");
    else if (space < 0)
        qfs_error_set(error, errno, true, "the kernel gives no tmpfs with huge pages");
    return space;
}

int qfs_pinned_create(int space, GError **error)
{
    int fd = openat(space, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0400);

    if (fd < 0)
        qfs_error_set(error, errno, true, "cannot make a file in memory");
    return fd;
}

/* Shares meet where blocks do, so that no two threads write the same bytes. */
static uint64_t share_start(const struct qfs_view *view, uint64_t near)
{
    if (near >= view->size || near < g_bytes_get_size(view->header))
        return MIN(near, view->size);

    const struct qfs_extent *extent = qfs_view_find(view, near);

    return qfs_extent_has_blocks(extent) ? qfs_block_at(extent, near).offset : near;
}

static bool fill_share(struct fill *fill, struct qfs_reader *reader, uint64_t near, GError **error)
{
    const struct qfs_view *view = fill->image->view;
    uint64_t start = share_start(view, near);

    return qfs_reader_fill(reader, fill->image, start, share_start(view, near + SHARE_SIZE) - start,
                           fill->memory, error);
}

static void *fill_shares(void *context)
{
    struct fill *fill = context;
    g_autoptr(qfs_reader) reader = qfs_reader_new(fill->engine, 0);
    GError *failure = NULL;
    uint64_t near;

    while (!fill->error &&
           (near = atomic_fetch_add(&fill->next_share_at, SHARE_SIZE)) < fill->image->view->size) {
        if (!fill_share(fill, reader, near, &failure) &&
            !atomic_compare_exchange_strong(&fill->error, &(GError *){NULL}, failure))
            g_error_free(failure);
    }
    return NULL;
}

static bool fill_file(int fd, struct fill *fill, GError **error)
{
    uint64_t size = fill->image->view->size;

    fill->memory = ftruncate(fd, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    if (fill->memory == MAP_FAILED)
        return qfs_fail_errno(error, "cannot map memory for it");
    qfs_team_run(fill->engine->threads, fill_shares, fill);
    munmap(fill->memory, size);
    if (fill->error)
        g_propagate_error(error, fill->error);
    return !fill->error;
}

int qfs_pinned_fill(int space, struct qfs_engine *engine, const struct qfs_image *image,
                    GError **error)
{
    struct fill fill = {.engine = engine, .image = image};
    /*
     * Unlike the page cache, this memory cannot be given back: filling it would get someone killed.
     */
    bool fits = qfs_room_check(qfs_room_measure(""), image->view->size, error);
    qfs_autoclose int fd = fits ? qfs_pinned_create(space, error) : -1;

    return fd >= 0 && fill_file(fd, &fill, error) ? g_steal_fd(&fd) : -1;
}

/* The kernel grants a write lease only to a file's sole opener, and a mapping keeps a file open. */
bool qfs_pinned_is_in_use(int fd)
{
    if (fcntl(fd, F_SETLEASE, F_WRLCK) != 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}
