#include "fs/pin/fill.h"

#include "fs/memory/budget.h"
#include "fs/memory/cgroup.h"
#include "fs/read/whole_view.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Many huge pages of the usual size, so that two threads seldom wait for the same one. */
    SHARE_SIZE_MIN = 16 << 20,
};

struct run {
    const struct qfs_pin_fill *fill;
    _Atomic uint64_t filled;
};

static uint64_t share_size(void)
{
    g_autofree char *huge =
        qfs_cgroup_read("/sys/kernel/mm/transparent_hugepage", "hpage_pmd_size");

    return MAX(qfs_cgroup_number(huge, ""), SHARE_SIZE_MIN);
}

static bool count_share(void *context, struct qfs_range share, const char *bytes, GError **error)
{
    struct run *run = context;

    run->filled += share.size;
    qfs_budget_promise(-(int64_t)share.size);
    return !*run->fill->is_cancelled || qfs_fail_as(error, ECANCELED, "its opener was interrupted");
}

static bool fill_file(struct run *run, GError **error)
{
    const struct qfs_pin_fill *fill = run->fill;
    uint64_t size = fill->view->size;
    char *memory = ftruncate(fill->fd, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fill->fd, 0)
                       : MAP_FAILED;

    if (memory == MAP_FAILED)
        return qfs_fail_errno(error, "cannot map memory for it");
    /* Without this, the kernel settles for small pages once the page cache has taken the rest. */
    madvise(memory, size, MADV_HUGEPAGE);

    struct qfs_whole_view whole = {fill->engine, fill->view,  share_size(),
                                   memory,       count_share, run};
    bool ok = qfs_whole_view_decode(&whole, error);

    munmap(memory, size);
    return ok;
}

bool qfs_pin_fill(const struct qfs_pin_fill *fill, GError **error)
{
    struct run run = {fill};
    bool ok = fill_file(&run, error);

    qfs_budget_promise(-(int64_t)(fill->view->size - run.filled));
    return ok;
}
