#include "fs/pin/pins.h"

#include "codec/base/scope.h"
#include "fs/output/log.h"
#include "fs/pin/huge_file.h"
#include "fs/pin/passthrough.h"
#include "fs/supervisor/quarantine.h"

#include <fnmatch.h>

struct waiter {
    fuse_req_t request;
    struct fuse_file_info file;
};

/* The kernel wants all opens of an inode to agree, so a refusal also lasts while any is open. */
struct outcome {
    int64_t backing_id; /* 0 if refused */
    uint64_t size;
};

struct pin {
    uint64_t inode;
    struct outcome outcome;
    int fd; /* -1 if refused */
    bool was_idle;
    /* Until the fill has ended; then NULL. */
    struct qfs_entry *view;
    GArray *waiters; /* of struct waiter */
};

struct qfs_pins {
    char **globs;
    struct qfs_engine *engine;
    qfs_pins_answer_fn *answer;
    struct fuse_session *session;
    const struct qfs_ledger *ledger;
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
    g_clear_pointer(&pin->view, qfs_entry_unref);
    g_free(pin);
}

struct qfs_pins *qfs_pins_new(char **globs, qfs_pins_answer_fn *answer, GError **error)
{
    int space = qfs_passthrough_check_library(error) ? qfs_huge_file_space_open(error) : -1;

    if (space < 0)
        return NULL;

    struct qfs_pins *pins = g_new(struct qfs_pins, 1);

    *pins = (struct qfs_pins){
        .globs = globs,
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

static int decode(struct qfs_pins *pins, const struct qfs_entry *view, GError **error)
{
    int fd = -1;

    /* The kernel's requests have even numbers. */
    if (!qfs_quarantine_begin_task(view->stat.st_ino | 1, true))
        qfs_error_set(error, EIO, false, "that has killed too many workers");
    else if (qfs_quarantine_enter(view->version->sources->files->pdata[0], error))
        fd = qfs_huge_file_fill(pins->space, pins->engine, qfs_entry_keyed_view(view), error);
    qfs_quarantine_end_task();
    return fd;
}

static void fill(struct qfs_pins *pins, struct pin *pin)
{
    g_autoptr(GError) error = NULL;
    qfs_autoclose int fd = decode(pins, pin->view, &error);
    int id = fd >= 0 ? qfs_passthrough_open(pins->session, fd, &error) : 0;

    if (!id)
        qfs_log("%s: not pinned, and served in the usual way: %s", pin->view->path, error->message);

    pthread_mutex_lock(&pins->lock);
    g_autoptr(qfs_entry) view = g_steal_pointer(&pin->view);
    g_autoptr(GArray) waiters = g_steal_pointer(&pin->waiters);
    pin->fd = id ? g_steal_fd(&fd) : -1;
    pin->outcome = (struct outcome){id, id ? (uint64_t)view->stat.st_size : 0};
    qfs_ledger_put(pins->ledger, (struct qfs_ledger_key){QFS_LEDGER_PIN, pin->inode}, &pin->outcome,
                   sizeof pin->outcome, pin->fd);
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

/* Registers an empty file and lets it go. Returns the id that it had, or 0. */
static int try_backing(const struct qfs_pins *pins, GError **error)
{
    qfs_autoclose int probe = qfs_huge_file_create(pins->space, error);
    int id = probe >= 0 ? qfs_passthrough_open(pins->session, probe, error) : 0;

    if (id)
        qfs_passthrough_close(pins->session, id);
    return id;
}

bool qfs_pins_attach(struct qfs_pins *pins, struct fuse_session *session, GError **error)
{
    pins->session = session;
    return try_backing(pins, error) != 0;
}

/*
 * A worker may have died with a file registered that was not in the ledger, and the kernel would
 * hold its memory until the unmount. Ids only grow, so a new one tells how far to look.
 */
static void close_strays(const struct qfs_pins *pins, GHashTable *known_ids)
{
    for (int id = try_backing(pins, NULL) - 1; id > 0; id--) {
        if (!g_hash_table_contains(known_ids, GINT_TO_POINTER(id)))
            qfs_passthrough_close(pins->session, id);
    }
}

static struct pin *add_pin(struct qfs_pins *pins, uint64_t inode)
{
    struct pin *pin = g_new(struct pin, 1);

    *pin = (struct pin){.inode = inode, .fd = -1};
    g_hash_table_insert(pins->by_inode, &pin->inode, pin);
    return pin;
}

bool qfs_pins_start(struct qfs_pins *pins, struct qfs_engine *engine, struct qfs_ledger *ledger,
                    GError **error)
{
    QFS_LOCK_SCOPE(&pins->lock);
    g_autoptr(GList) records = g_hash_table_get_keys(ledger->records);
    g_autoptr(GHashTable) known_ids = g_hash_table_new(NULL, NULL);

    for (const GList *item = records; item; item = item->next) {
        struct qfs_ledger_record *record = item->data;

        if (record->key.table == QFS_LEDGER_PIN) {
            struct pin *pin = add_pin(pins, record->key.number);

            pin->outcome = *(const struct outcome *)g_bytes_get_data(record->bytes, NULL);
            pin->fd = g_steal_fd(&record->fd);
            g_hash_table_add(known_ids, GINT_TO_POINTER(pin->outcome.backing_id));
        }
    }
    close_strays(pins, known_ids);
    pins->engine = engine;
    pins->ledger = ledger;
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

    const struct qfs_source *source = entry->version->sources->files->pdata[0];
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
        pin = add_pin(pins, view->stat.st_ino);
        pin->view = qfs_entry_ref(view);
        pin->waiters = g_array_new(FALSE, FALSE, sizeof waiter);
        g_queue_push_tail(&pins->unfilled, pin);
        pthread_cond_signal(&pins->changed);
    }

    bool must_wait = pin->waiters != NULL;
    int id = (int)pin->outcome.backing_id;

    pin->was_idle = false;
    if (must_wait)
        g_array_append_val(pin->waiters, waiter);
    pthread_mutex_unlock(&pins->lock);
    if (!must_wait)
        pins->answer(request, view, &waiter.file, id);
}

/* A mapping outlives its descriptor, and under passthrough its end is never reported. */
static bool is_idle(const struct pin *pin, struct qfs_nodes *nodes)
{
    return !pin->waiters && !qfs_nodes_is_open(nodes, pin->inode) &&
           !(pin->fd >= 0 && qfs_huge_file_is_in_use(pin->fd));
}

void qfs_pins_sweep(struct qfs_pins *pins, struct qfs_nodes *nodes)
{
    QFS_LOCK_SCOPE(&pins->lock);
    g_autoptr(GList) all = g_hash_table_get_values(pins->by_inode);

    for (const GList *item = all; item; item = item->next) {
        struct pin *pin = item->data;
        bool was_idle = pin->was_idle;

        pin->was_idle = is_idle(pin, nodes);
        if (!was_idle || !pin->was_idle)
            continue;
        qfs_ledger_erase(pins->ledger, (struct qfs_ledger_key){QFS_LEDGER_PIN, pin->inode});
        if (pin->outcome.backing_id)
            qfs_passthrough_close(pins->session, (int)pin->outcome.backing_id);
        g_hash_table_remove(pins->by_inode, &pin->inode);
    }
}

uint64_t qfs_pins_size(struct qfs_pins *pins)
{
    QFS_LOCK_SCOPE(&pins->lock);
    g_autoptr(GList) all = g_hash_table_get_values(pins->by_inode);
    uint64_t size = 0;

    for (const GList *item = all; item; item = item->next) {
        const struct pin *pin = item->data;

        size += pin->outcome.size;
    }
    return size;
}
