#include "fs/ahead/ahead.h"

#include "codec/base/prefetch.h"
#include "codec/base/scope.h"
#include "fs/ahead/pull.h"
#include "fs/memory/budget.h"

#include <linux/close_range.h>
#include <linux/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    /* An ordinary user cannot unmount while a thread has a file open, so an idle one closes it. */
    OPENING_IDLE_US = 10 * 1000,
    /* A thread that has had one range for so long is stuck, and another takes its place. */
    STUCK_US = 2 * G_USEC_PER_SEC,
    EXTRA_THREADS_MAX = 256,
};

/* A view that readers have open. */
struct load {
    GList link;
    struct qfs_entry *entry;
    struct qfs_forecast *forecast; /* NULL if it must not run ahead at all */
    uint64_t promised;             /* memory that it may yet fill */
    bool failed;
};

struct qfs_ahead {
    char *mount_point;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GHashTable *loads; /* inode number to struct load */
    GQueue due;        /* loads that may have work, served in turn */
    bool stopping;
    unsigned wanted_threads, thread_count, idle_threads;
    unsigned leaving; /* threads that were too many, and are about to end */
    GQueue turns;     /* of the threads that have a range, the oldest first */
};

struct turn {
    GList link;
    uint64_t inode;
    gint64 since;
};

/* The view that a thread has open, through the mount. */
struct opening {
    uint64_t inode;
    int mount_fd;
    struct qfs_pull pull;
};

static struct load *find_load(const struct qfs_ahead *ahead, uint64_t inode)
{
    return g_hash_table_lookup(ahead->loads, &inode);
}

static void set_promised(struct load *load, uint64_t size)
{
    qfs_budget_promise((int64_t)size - (int64_t)load->promised);
    load->promised = size;
}

static void set_due(struct qfs_ahead *ahead, struct load *load, bool due)
{
    if (load->link.data)
        g_queue_unlink(&ahead->due, &load->link);
    load->link.data = due ? load : NULL;
    if (due)
        g_queue_push_tail_link(&ahead->due, &load->link);
}

/* The threads that are stuck in one view, or in any for 0. */
static unsigned count_stuck(const struct qfs_ahead *ahead, uint64_t inode)
{
    gint64 now = g_get_monotonic_time();
    unsigned count = 0;

    for (const GList *link = ahead->turns.head; link; link = link->next) {
        const struct turn *turn = link->data;

        if (now - turn->since < STUCK_US)
            break;
        count += inode == 0 || turn->inode == inode;
    }
    return count;
}

static void end_turn(struct qfs_ahead *ahead, struct turn *turn)
{
    if (turn->link.data)
        g_queue_unlink(&ahead->turns, &turn->link);
    turn->link.data = NULL;
}

static void opening_close(struct opening *opening)
{
    qfs_pull_close(&opening->pull);
    qfs_fd_clear(&opening->mount_fd);
    opening->inode = 0;
}

static bool opening_open(struct opening *opening, const char *mount_point,
                         const struct qfs_entry *entry)
{
    struct stat opened;

    if (opening->inode == entry->stat.st_ino)
        return true;
    opening_close(opening);
    /* A private copy of the mount, which takes privileges, never makes the real one busy. */
    opening->mount_fd =
        (int)syscall(SYS_open_tree, AT_FDCWD, mount_point, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (opening->mount_fd < 0)
        opening->mount_fd = open(mount_point, O_PATH | O_CLOEXEC);
    if (!qfs_pull_open(&opening->pull, opening->mount_fd, entry->path) ||
        fstat(opening->pull.fd, &opened) != 0 || opened.st_ino != entry->stat.st_ino)
        return false;
    opening->inode = opened.st_ino;
    return true;
}

/*
 * Waits for a range and returns its view. Returns NULL when stopping, and as soon as the open view
 * is of no more use, so that the caller closes it without the lock.
 */
static struct qfs_entry *take(struct qfs_ahead *ahead, const struct opening *opening,
                              struct turn *turn, struct qfs_range *range, bool *stopping)
{
    QFS_LOCK_SCOPE(&ahead->lock);

    end_turn(ahead, turn);
    *stopping =
        ahead->thread_count - count_stuck(ahead, 0) > ahead->wanted_threads + ahead->leaving;
    if (*stopping) {
        ahead->leaving++;
        return NULL;
    }
    while (!(*stopping = ahead->stopping)) {
        struct load *load = g_queue_peek_head(&ahead->due);

        if (load) {
            uint64_t inode = load->entry->stat.st_ino;
            bool has_work =
                count_stuck(ahead, inode) == 0 && qfs_forecast_take(load->forecast, range);

            set_due(ahead, load, has_work);
            if (has_work) {
                set_promised(load, load->promised - MIN(load->promised, range->size));
                *turn = (struct turn){{turn}, inode, g_get_monotonic_time()};
                g_queue_push_tail_link(&ahead->turns, &turn->link);
                return qfs_entry_ref(load->entry);
            }
        } else if (opening->mount_fd < 0) {
            ahead->idle_threads++;
            pthread_cond_wait(&ahead->changed, &ahead->lock);
            ahead->idle_threads--;
        } else if (!find_load(ahead, opening->inode) ||
                   !qfs_wait_at_most(&ahead->changed, &ahead->lock, OPENING_IDLE_US)) {
            break;
        }
    }
    return NULL;
}

/* Its readers carry on by themselves: the view may have been renamed, or its source rewritten. */
static void give_up(struct qfs_ahead *ahead, const struct qfs_entry *entry)
{
    QFS_LOCK_SCOPE(&ahead->lock);
    struct load *load = find_load(ahead, entry->stat.st_ino);

    if (load) {
        load->failed = true;
        set_due(ahead, load, false);
    }
}

/*
 * A thread that waits for the daemon's own reply cannot be killed. If it shared the table that
 * holds /dev/fuse, a killed daemon would never close that, and the wait would never end.
 */
static bool leave_descriptor_table(void)
{
    return close_range(0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
}

static void *work(void *context)
{
    struct qfs_ahead *ahead = context;
    struct opening opening = {0, -1, {-1}};
    struct turn turn = {0};
    bool can_work = leave_descriptor_table();
    bool stopping = !can_work;

    while (!stopping) {
        struct qfs_range range;
        g_autoptr(qfs_entry) entry = take(ahead, &opening, &turn, &range, &stopping);

        if (entry && opening_open(&opening, ahead->mount_point, entry) &&
            qfs_pull_range(&opening.pull, range))
            continue;
        if (entry)
            give_up(ahead, entry);
        opening_close(&opening);
    }

    QFS_LOCK_SCOPE(&ahead->lock);

    ahead->stopping |= !can_work;
    ahead->thread_count--;
    ahead->leaving -= ahead->leaving > 0;
    pthread_cond_broadcast(&ahead->changed);
    return NULL;
}

static void start_threads(struct qfs_ahead *ahead)
{
    unsigned count = ahead->wanted_threads + MIN(count_stuck(ahead, 0), EXTRA_THREADS_MAX);

    for (pthread_t thread; !ahead->stopping && ahead->thread_count < count &&
                           pthread_create(&thread, NULL, work, ahead) == 0;
         ahead->thread_count++)
        pthread_detach(thread);
}

static void load_free(void *pointer)
{
    struct load *load = pointer;

    set_promised(load, 0);
    g_clear_pointer(&load->forecast, qfs_forecast_free);
    qfs_entry_unref(load->entry);
    g_free(load);
}

struct qfs_ahead *qfs_ahead_new(const char *mount_point, unsigned threads)
{
    struct qfs_ahead *ahead = g_new0(struct qfs_ahead, 1);

    ahead->mount_point = g_strdup(mount_point);
    ahead->loads = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, load_free);
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    /*
     * A core dump first waits for every thread to stop, with all descriptors open. One that is
     * waiting for the daemon's own reply never would, and no signal could end the wait.
     */
    if (threads > 0)
        prctl(PR_SET_DUMPABLE, 0);

    QFS_LOCK_SCOPE(&ahead->lock);

    ahead->wanted_threads = threads;
    start_threads(ahead);
    return ahead;
}

bool qfs_ahead_stop(struct qfs_ahead *ahead)
{
    struct timespec deadline = qfs_deadline_in(QFS_STOP_PATIENCE_US);
    QFS_LOCK_SCOPE(&ahead->lock);

    ahead->stopping = true;
    pthread_cond_broadcast(&ahead->changed);
    while (ahead->thread_count > 0) {
        if (pthread_cond_timedwait(&ahead->changed, &ahead->lock, &deadline) != 0)
            return false;
    }
    return true;
}

void qfs_ahead_free(struct qfs_ahead *ahead)
{
    if (!qfs_ahead_stop(ahead))
        return;
    g_hash_table_unref(ahead->loads);
    g_free(ahead->mount_point);
    g_free(ahead);
}

struct census {
    const char *mount_point;
    const struct qfs_entry *view;
    uint64_t cached_size;
};

static void *take_census(void *pointer)
{
    struct census *census = pointer;
    struct opening opening = {0, -1, {-1}};

    if (leave_descriptor_table() && opening_open(&opening, census->mount_point, census->view))
        census->cached_size =
            qfs_cached_size(opening.pull.fd, 0, (uint64_t)census->view->stat.st_size);
    opening_close(&opening);
    return NULL;
}

uint64_t qfs_ahead_cached_size(struct qfs_ahead *ahead, const struct qfs_entry *view)
{
    struct census census = {ahead->mount_point, view};
    pthread_t thread;

    if (ahead->wanted_threads > 0 && pthread_create(&thread, NULL, take_census, &census) == 0)
        pthread_join(thread, NULL);
    return census.cached_size;
}

unsigned qfs_ahead_busy_threads(struct qfs_ahead *ahead)
{
    QFS_LOCK_SCOPE(&ahead->lock);

    return ahead->due.length > 0 ? ahead->thread_count : ahead->thread_count - ahead->idle_threads;
}

void qfs_ahead_leave(struct qfs_ahead *ahead, const struct qfs_entry *view)
{
    QFS_LOCK_SCOPE(&ahead->lock);
    struct load *load = find_load(ahead, view->stat.st_ino);

    if (load) {
        set_due(ahead, load, false);
        g_hash_table_remove(ahead->loads, &view->stat.st_ino);
        pthread_cond_broadcast(&ahead->changed);
    }
}

/*
 * Pages are charged to whoever brings them in. A limit on qfs that is smaller than the view would
 * keep evicting a running server's weights, so then readers bring in their own.
 */
static void plan(struct load *load)
{
    const struct qfs_summary *summary = &load->entry->version->summary;
    const struct qfs_view *view = qfs_entry_keyed_view(load->entry)->view;
    struct qfs_free_memory room = qfs_budget_spare();

    if (room.cgroup < view->size) {
        load->failed = true;
        return;
    }

    /* The source passes through memory too, and the oldest page goes first, read or not. */
    uint64_t usable = MIN(room.machine, room.cgroup);
    double share = (double)view->size / (double)qfs_summary_view(summary, 0)->size;

    usable -= MIN(usable / 2, (uint64_t)(share * (double)summary->stored_size) + usable / 16);
    set_promised(load, view->size <= usable ? view->size : 0);
    load->forecast = qfs_forecast_new(view, usable);
}

void qfs_ahead_note(struct qfs_ahead *ahead, struct qfs_entry *view, struct qfs_range read)
{
    if (!qfs_forecast_is_evidence(qfs_entry_keyed_view(view)->view, read))
        return;

    QFS_LOCK_SCOPE(&ahead->lock);
    struct load *load = find_load(ahead, view->stat.st_ino);

    if (!load) {
        load = g_new0(struct load, 1);
        load->entry = qfs_entry_ref(view);
        g_hash_table_insert(ahead->loads, &view->stat.st_ino, load);
        plan(load);
    }
    if (!load->failed && qfs_forecast_note(load->forecast, read)) {
        set_due(ahead, load, true);
        start_threads(ahead);
        pthread_cond_broadcast(&ahead->changed);
    }
}
