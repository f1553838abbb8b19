#include "fs/pin/huge_file.h"

#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"
#include "codec/view/block.h"
#include "fs/memory/budget.h"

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
    const struct qfs_keyed_view *keyed;
    char *memory;
};

int qfs_huge_file_space_open(GError **error)
{
    qfs_autoclose int context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
    int space = -1;

    /* A size of 0 lifts tmpfs's limit of half the memory: qfs_huge_file_fill() has its own. */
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

int qfs_huge_file_create(int space, GError **error)
{
    int fd = openat(space, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0400);

    if (fd < 0)
        qfs_error_set(error, errno, true, "cannot make a file in memory");
    return fd;
}

static bool fill_share(void *context, void *reader, uint64_t index, GError **error)
{
    const struct fill *fill = context;
    const struct qfs_view *view = fill->keyed->view;
    uint64_t start = qfs_block_boundary(view, index * SHARE_SIZE);
    uint64_t end = qfs_block_boundary(view, (index + 1) * SHARE_SIZE);

    return qfs_reader_fill(reader, view, start, end - start, fill->memory + start, error);
}

static void *new_reader(void *context)
{
    return qfs_reader_new(((struct fill *)context)->engine, 0);
}

static bool fill_file(int fd, struct fill *fill, GError **error)
{
    uint64_t size = fill->keyed->view->size;

    fill->memory = ftruncate(fd, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    if (fill->memory == MAP_FAILED)
        return qfs_fail_errno(error, "cannot map memory for it");

    struct qfs_parallel_loop loop = {
        qfs_size_divide_up(size, SHARE_SIZE), fill->engine->threads, fill, fill_share, new_reader,
        (GDestroyNotify)qfs_reader_free};
    bool ok = qfs_parallel_for(&loop, error);

    munmap(fill->memory, size);
    return ok;
}

int qfs_huge_file_fill(int space, struct qfs_engine *engine, const struct qfs_keyed_view *keyed,
                       GError **error)
{
    struct fill fill = {.engine = engine, .keyed = keyed};
    /*
     * Unlike the page cache, this memory cannot be given back: filling it would get someone killed.
     */
    bool fits = qfs_free_memory_check(qfs_budget_spare(), keyed->view->size, error);
    qfs_autoclose int fd = fits ? qfs_huge_file_create(space, error) : -1;

    return fd >= 0 && fill_file(fd, &fill, error) ? g_steal_fd(&fd) : -1;
}

/* The kernel grants a write lease only to a file's sole opener, and a mapping keeps a file open. */
bool qfs_huge_file_is_in_use(int fd)
{
    if (fcntl(fd, F_SETLEASE, F_WRLCK) != 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}
