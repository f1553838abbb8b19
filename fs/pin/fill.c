#include "fs/pin/fill.h"

#include "codec/base/parallel_for.h"
#include "codec/base/size.h"
#include "codec/view/block.h"
#include "fs/memory/budget.h"
#include "fs/memory/cgroup.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Many huge pages of the usual size, so that two threads seldom wait for the same one. */
    SHARE_SIZE_MIN = 16 << 20,
    /* The disk reads the sources of so many shares ahead, while the threads decode. */
    LEAD_SHARES = 8,
};

struct run {
    const struct qfs_pin_fill *fill;
    uint64_t share_size;
    char *memory;
    _Atomic uint64_t filled;
};

static uint64_t share_size(void)
{
    g_autofree char *huge =
        qfs_cgroup_read("/sys/kernel/mm/transparent_hugepage", "hpage_pmd_size");

    return MAX(qfs_cgroup_number(huge, ""), SHARE_SIZE_MIN);
}

static bool fill_share(void *context, void *reader, uint64_t index, GError **error)
{
    struct run *run = context;
    const struct qfs_view *view = run->fill->view;
    uint64_t start = qfs_block_boundary(view, index * run->share_size);
    uint64_t end = qfs_block_boundary(view, (index + 1) * run->share_size);
    uint64_t lead = LEAD_SHARES * run->share_size;

    if (*run->fill->is_cancelled)
        return qfs_fail_as(error, ECANCELED, "its opener was interrupted");
    qfs_view_request_sources(view, index > 0 ? (struct qfs_range){start + lead, end - start}
                                             : (struct qfs_range){0, end + lead});
    if (!qfs_reader_fill(reader, view, start, end - start, run->memory + start, error))
        return false;
    run->filled += end - start;
    qfs_budget_promise(-(int64_t)(end - start));
    return true;
}

static void *new_reader(void *context)
{
    return qfs_reader_new(((struct run *)context)->fill->engine, 0);
}

static bool fill_file(struct run *run, GError **error)
{
    const struct qfs_pin_fill *fill = run->fill;
    uint64_t size = fill->view->size;

    run->memory = ftruncate(fill->fd, (off_t)size) == 0
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fill->fd, 0)
                      : MAP_FAILED;
    if (run->memory == MAP_FAILED)
        return qfs_fail_errno(error, "cannot map memory for it");
    /* Without this, the kernel settles for small pages once the page cache has taken the rest. */
    madvise(run->memory, size, MADV_HUGEPAGE);

    struct qfs_parallel_loop loop = {qfs_size_divide_up(size, run->share_size),
                                     fill->engine->threads,
                                     run,
                                     fill_share,
                                     new_reader,
                                     (GDestroyNotify)qfs_reader_free};
    bool ok = qfs_parallel_for(&loop, error);

    munmap(run->memory, size);
    return ok;
}

bool qfs_pin_fill(const struct qfs_pin_fill *fill, GError **error)
{
    struct run run = {fill, share_size()};
    bool ok = fill_file(&run, error);

    qfs_budget_promise(-(int64_t)(fill->view->size - run.filled));
    return ok;
}
