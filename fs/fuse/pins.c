#include "fs/fuse/pins.h"

#include "codec/base/scope.h"
#include "fs/ahead/pinned.h"
#include "fs/fuse/backing.h"
#include "fs/log.h"

#include <fnmatch.h>

struct waiter {
    fuse_req_t request;
    struct fuse_file_info file;
};

/* The kernel wants all opens of an inode to agree, so a refusal also lasts while any is open. */
struct pin {
    struct qfs_entry *view;
    GArray *waiters; /* of struct waiter, until the fill has ended; then NULL */
    int fd;          /* -1 if refused */
    int backing_id;
    unsigned opens;
    bool was_idle;
};

struct qfs_pins {
    char **globs;
    struct qfs_engine *engine;
    qfs_pins_answer_fn *answer;
    struct fuse_session *session;
    int space;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    GHashTable *by_inode;
    GQueue unfilled;
    bool running;
    pthread_t filler;
};

static void pin_free(void *pointer)
{
    struct pin *pin = pointer;

    g_clear_pointer(&pin->waiters, g_array_unref);
    qfs_fd_clear(&pin->fd);
    qfs_entry_unref(pin->view);
    g_free(pin);
}

struct qfs_pins *qfs_pins_new(char **globs, struct qfs_engine *engine, qfs_pins_answer_fn *answer,
                              GError **error)
{
    int space = qfs_backing_check_library(error) ? qfs_pinned_space_open(error) : -1;

    if (space < 0)
        return NULL;

    struct qfs_pins *pins = g_new(struct qfs_pins, 1);

    *pins = (struct qfs_pins){
        .globs = globs,
        .engine = engine,
        .answer = answer,
        .space = space,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .by_inode = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, pin_free),
    };
    return pins;
}

static struct pin *await_unfilled(struct qfs_pins *pins)
{
    QFS_LOCK_SCOPE(&pins->lock);

    while (pins->running && pins->unfilled.length == 0)
        pthread_cond_wait(&pins->changed, &pins->lock);
    return pins->running ? g_queue_pop_head(&pins->unfilled) : NULL;
}

static void fill(struct qfs_pins *pins, struct pin *pin)
{
    g_autoptr(qfs_entry) view = qfs_entry_ref(pin->view);
    g_autoptr(GError) error = NULL;
    qfs_autoclose int fd =
        qfs_pinned_fill(pins->space, pins->engine, qfs_entry_image(view), &error);
    int id = fd >= 0 ? qfs_backing_open(pins->session, fd, &error) : 0;

    if (!id)
        qfs_log("%s: not pinned, and served in the usual way: %s", view->path, error->message);

    pthread_mutex_lock(&pins->lock);
    g_autoptr(GArray) waiters = g_steal_pointer(&pin->waiters);
    pin->fd = id ? g_steal_fd(&fd) : -1;
    pin->backing_id = id;
    pthread_mutex_unlock(&pins->lock);

    for (guint i = 0; i < waiters->len; i++) {
        struct waiter *waiter = &g_array_index(waiters, struct waiter, i);

        pins->answer(waiter->request, view, &waiter->file, id);
    }
}

/* One view at a time, so that each is judged by the memory that those before it have left. */
static void *fill_in_turn(void *context)
{
    for (struct pin *pin; (pin = await_unfilled(context));)
        fill(context, pin);
    return NULL;
}

bool qfs_pins_start(struct qfs_pins *pins, struct fuse_session *session, GError **error)
{
    qfs_autoclose int probe = qfs_pinned_create(pins->space, error);
    int id = probe >= 0 ? qfs_backing_open(session, probe, error) : 0;

    if (!id)
        return false;
    qfs_backing_close(session, id);

    QFS_LOCK_SCOPE(&pins->lock);

    pins->session = session;
    pins->running = pthread_create(&pins->filler, NULL, fill_in_turn, pins) == 0;
    return pins->running || qfs_fail_as(error, EAGAIN, "cannot start a thread");
}

void qfs_pins_stop(struct qfs_pins *pins)
{
    pthread_mutex_lock(&pins->lock);
    bool was_running = pins->running;
    pins->running = false;
    pthread_cond_signal(&pins->changed);
    pthread_mutex_unlock(&pins->lock);
    if (was_running)
        pthread_join(pins->filler, NULL);
}

void qfs_pins_free(struct qfs_pins *pins)
{
    g_queue_clear(&pins->unfilled);
    g_hash_table_unref(pins->by_inode);
    qfs_fd_clear(&pins->space);
    g_free(pins);
}

bool qfs_pins_match(const struct qfs_pins *pins, const struct qfs_entry *entry)
{
    if (!pins || entry->kind != QFS_ENTRY_VIEW)
        return false;

    const struct qfs_source *source = entry->asset->sources->files->pdata[0];
    g_autofree char *name = g_path_get_basename(entry->path);
    const char *names[] = {entry->path, name, source->path, source->name};

    for (char **glob = pins->globs; *glob; glob++) {
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            if (fnmatch(*glob, names[i], 0) == 0)
                return true;
        }
    }
    return false;
}

void qfs_pins_open(struct qfs_pins *pins, fuse_req_t request, struct qfs_entry *view,
                   const struct fuse_file_info *file)
{
    struct waiter waiter = {request, *file};

    pthread_mutex_lock(&pins->lock);
    struct pin *pin = g_hash_table_lookup(pins->by_inode, &view->stat.st_ino);

    if (!pin) {
        pin = g_new(struct pin, 1);
        *pin = (struct pin){qfs_entry_ref(view), g_array_new(FALSE, FALSE, sizeof waiter), -1};
        g_hash_table_insert(pins->by_inode, &view->stat.st_ino, pin);
        g_queue_push_tail(&pins->unfilled, pin);
        pthread_cond_signal(&pins->changed);
    }

    bool must_wait = pin->waiters != NULL;
    int id = pin->backing_id;

    pin->opens++;
    pin->was_idle = false;
    if (must_wait)
        g_array_append_val(pin->waiters, waiter);
    pthread_mutex_unlock(&pins->lock);
    if (!must_wait)
        pins->answer(request, view, &waiter.file, id);
}

void qfs_pins_release(struct qfs_pins *pins, const struct qfs_entry *view)
{
    QFS_LOCK_SCOPE(&pins->lock);
    struct pin *pin = g_hash_table_lookup(pins->by_inode, &view->stat.st_ino);

    pin->opens--;
}

/* A mapping outlives its descriptor, and under passthrough its end is never reported. */
static gboolean let_go_if_idle(void *inode, void *pointer, void *context)
{
    struct pin *pin = pointer;
    bool is_idle = pin->opens == 0 && !(pin->fd >= 0 && qfs_pinned_is_in_use(pin->fd));

    if (!is_idle || !pin->was_idle) {
        pin->was_idle = is_idle;
        return FALSE;
    }
    if (pin->backing_id)
        qfs_backing_close(((struct qfs_pins *)context)->session, pin->backing_id);
    return TRUE;
}

void qfs_pins_sweep(struct qfs_pins *pins)
{
    QFS_LOCK_SCOPE(&pins->lock);

    g_hash_table_foreach_remove(pins->by_inode, let_go_if_idle, pins);
}

uint64_t qfs_pins_size(struct qfs_pins *pins)
{
    QFS_LOCK_SCOPE(&pins->lock);
    g_autoptr(GList) all = g_hash_table_get_values(pins->by_inode);
    uint64_t size = 0;

    for (const GList *item = all; item; item = item->next) {
        const struct pin *pin = item->data;

        size += pin->backing_id ? (uint64_t)pin->view->stat.st_size : 0;
    }
    return size;
}
