#include "fs/pin/pins.h"

#include "codec/base/scope.h"
#include "fs/output/log.h"
#include "fs/pin/order.h"
#include "fs/pin/passthrough.h"
#include "fs/pin/rows.h"
#include "fs/pin/table.h"

#include <fnmatch.h>

enum {
    AUTOMATIC_SIZE_MIN = 4 << 20,
    INTERRUPT_CHECK_US = 50 * 1000,
};

/* The making of one pin, which has a thread of its own. */
struct attempt {
    struct qfs_pins *pins;
    struct qfs_pin_order order;
    struct qfs_pin_facts facts;
    bool is_admitted;
    GArray *waiters; /* of struct qfs_open */
};

struct qfs_pins {
    struct qfs_pins_context context;
    pthread_t keeper;

    pthread_mutex_t lock; /* of the rest, and of each attempt's waiters */
    pthread_cond_t changed;
    struct qfs_pin_table table;
    struct qfs_loaders loaders;
    GHashTable *attempts; /* by inode number */
    GHashTable *failures; /* likewise: why an open view is not pinned */
    unsigned threads;     /* of attempts */
    bool is_stopping;
};

static void *key_of(const struct qfs_entry *view)
{
    return GSIZE_TO_POINTER(view->stat.st_ino);
}

static unsigned count_handles(const struct qfs_pins *pins, uint64_t inode)
{
    return qfs_nodes_count_handles(pins->context.nodes, inode) +
           qfs_nodes_count_handles(pins->context.nodes, inode | QFS_NODE_SECOND);
}

/* `pin` may be NULL. Returns what qfs_pins_answer_fn takes. */
static int route(struct qfs_pin *pin, const struct qfs_open *open, bool is_worth_repeating)
{
    if (!pin)
        return 0;
    pin->used_at = g_get_monotonic_time();
    if (pin->facts.node != open->node)
        return is_worth_repeating && open->can_be_repeated ? QFS_PIN_ELSEWHERE : 0;
    pin->is_wanted_again = true;
    return pin->facts.backing_id;
}

static bool admit(void *pointer, GError **error)
{
    struct attempt *attempt = pointer;
    QFS_LOCK_SCOPE(&attempt->pins->lock);

    attempt->is_admitted = qfs_pin_table_admit(&attempt->pins->table, attempt->facts, error);
    return attempt->is_admitted;
}

/* Takes a node on which nothing is open through the page cache; that of the cause if it can. */
static bool choose_node(struct attempt *attempt, GError **error)
{
    const uint64_t nodes[] = {attempt->order.cause.node,
                              attempt->order.cause.node ^ QFS_NODE_SECOND};

    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++) {
        unsigned waiting = 0;

        for (guint w = 0; w < attempt->waiters->len; w++)
            waiting += g_array_index(attempt->waiters, struct qfs_open, w).node == nodes[i];
        attempt->facts.node = nodes[i];
        if (qfs_nodes_count_handles(attempt->pins->context.nodes, nodes[i]) == waiting)
            return true;
    }
    return qfs_fail_as(error, EBUSY, "others have it open there");
}

static gboolean is_closed(void *inode, void *failure, void *pins)
{
    return count_handles(pins, GPOINTER_TO_SIZE(inode)) == 0;
}

/* Takes over `fd`, which is -1 if `error` is set. Returns an answer for each waiter. */
static int *conclude(struct attempt *attempt, int fd, bool may_repeat, GError **error)
{
    struct qfs_pins *pins = attempt->pins;
    QFS_LOCK_SCOPE(&pins->lock);
    int *answers = g_new(int, attempt->waiters->len);
    struct qfs_pin *pin = NULL;

    if (fd >= 0 && choose_node(attempt, error)) {
        pin = qfs_pin_table_add(&pins->table, attempt->facts, attempt->order.view->path, fd);
    } else {
        if (fd >= 0)
            qfs_passthrough_close(pins->context.space->connection, attempt->facts.backing_id);
        if (attempt->is_admitted)
            qfs_pin_table_withdraw(&pins->table, attempt->facts);
        qfs_fd_clear(&fd);
        g_hash_table_foreach_remove(pins->failures, is_closed, pins);
        g_hash_table_insert(pins->failures, key_of(attempt->order.view),
                            g_strdup((*error)->message));
    }
    for (guint i = 0; i < attempt->waiters->len; i++)
        answers[i] = route(pin, &g_array_index(attempt->waiters, struct qfs_open, i), may_repeat);
    g_hash_table_remove(pins->attempts, key_of(attempt->order.view));
    return answers;
}

static void attempt_free(struct attempt *attempt)
{
    qfs_entry_unref(attempt->order.view);
    g_array_unref(attempt->waiters);
    g_free(attempt);
}

static void run_attempt(struct attempt *attempt)
{
    g_autoptr(GError) error = NULL;
    int fd = qfs_pin_order_fulfil(&attempt->order, &attempt->facts.backing_id, &error);
    g_autofree int *answers =
        conclude(attempt, fd, fd >= 0 && qfs_pin_order_is_current(&attempt->order), &error);

    if (error && error->code != ECANCELED)
        qfs_log("%s: not pinned, and served in the usual way: %s", attempt->order.view->path,
                error->message);
    for (guint i = 0; i < attempt->waiters->len; i++)
        attempt->pins->context.answer(&g_array_index(attempt->waiters, struct qfs_open, i),
                                      attempt->order.view, answers[i]);
    attempt_free(attempt);
}

static void *attempt_thread(void *attempt)
{
    struct qfs_pins *pins = ((struct attempt *)attempt)->pins;

    run_attempt(attempt);

    QFS_LOCK_SCOPE(&pins->lock);

    pins->threads--;
    pthread_cond_broadcast(&pins->changed);
    return NULL;
}

static bool matches_glob(char **globs, const struct qfs_entry *view)
{
    const struct qfs_source *source = view->version->sources->files->pdata[0];
    g_autofree char *name = g_path_get_basename(view->path);
    const char *names[] = {view->path, name, source->path, source->name};

    for (char **glob = globs; glob && *glob; glob++) {
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            if (fnmatch(*glob, names[i], 0) == 0)
                return true;
        }
    }
    return false;
}

/* Why no loader could have a view pinned, or NULL. */
static const char *obstacle(const struct qfs_pins *pins, const struct qfs_entry *view)
{
    const char *problem = qfs_pin_space_problem(pins->context.space);

    return problem || view->stat.st_size >= AUTOMATIC_SIZE_MIN
               ? problem
               : "it is too small to gain from huge pages";
}

static struct attempt *begin_attempt(struct qfs_pins *pins, const struct qfs_open *open,
                                     struct qfs_entry *view, uint64_t first_handle)
{
    struct attempt *attempt = g_new(struct attempt, 1);
    pthread_t thread;

    *attempt = (struct attempt){
        .pins = pins,
        .order = {&pins->context, qfs_entry_ref(view), *open, first_handle, admit, attempt},
        .facts = {.size = (uint64_t)view->stat.st_size, .is_automatic = first_handle != 0},
        .waiters = g_array_new(FALSE, FALSE, sizeof *open),
    };
    if (pthread_create(&thread, NULL, attempt_thread, attempt) != 0) {
        attempt_free(attempt);
        return NULL;
    }
    pthread_detach(thread);
    pins->threads++;
    g_hash_table_insert(pins->attempts, key_of(view), attempt);
    pthread_cond_broadcast(&pins->changed);
    return attempt;
}

/* Returns false if the open has to wait, and otherwise sets its answer. */
static bool decide(struct qfs_pins *pins, const struct qfs_open *open, struct qfs_entry *view,
                   int *answer)
{
    bool is_named = matches_glob(pins->context.globs, view);
    QFS_LOCK_SCOPE(&pins->lock);
    uint64_t first_handle = qfs_loaders_note(&pins->loaders, pins->context.nodes, open);
    struct qfs_pin *pin = qfs_pin_table_find(&pins->table, view->stat.st_ino);
    struct attempt *attempt = g_hash_table_lookup(pins->attempts, key_of(view));
    bool is_loader = first_handle && open->can_be_repeated && !obstacle(pins, view);

    if (count_handles(pins, view->stat.st_ino) == 1)
        g_hash_table_remove(pins->failures, key_of(view));
    *answer = route(pin, open, is_loader);
    if (pin || pins->is_stopping || view->version->problem ||
        (is_named ? g_hash_table_contains(pins->failures, key_of(view)) : !is_loader))
        return true;
    if (!attempt)
        attempt = begin_attempt(pins, open, view, is_named ? 0 : first_handle);
    if (!attempt || attempt->order.is_cancelled)
        return true;
    g_array_append_vals(attempt->waiters, open, 1);
    return false;
}

void qfs_pins_open(struct qfs_pins *pins, const struct qfs_open *open, struct qfs_entry *view)
{
    int answer;

    if (decide(pins, open, view, &answer))
        pins->context.answer(open, view, answer);
}

uint64_t qfs_pins_node(struct qfs_pins *pins, const struct qfs_entry *entry)
{
    QFS_LOCK_SCOPE(&pins->lock);
    const struct qfs_pin *pin = qfs_pin_table_find(&pins->table, entry->stat.st_ino);

    return pin ? pin->facts.node : entry->stat.st_ino;
}

/* Takes out one waiter that has had a signal, and returns its view. The last ends the attempt. */
static struct qfs_entry *take_interrupted(struct qfs_pins *pins, struct qfs_open *open)
{
    g_autoptr(GList) attempts = g_hash_table_get_values(pins->attempts);

    for (const GList *item = attempts; item; item = item->next) {
        struct attempt *attempt = item->data;

        for (guint i = 0; i < attempt->waiters->len; i++) {
            *open = g_array_index(attempt->waiters, struct qfs_open, i);
            if (pins->is_stopping || fuse_req_interrupted(open->request)) {
                g_array_remove_index(attempt->waiters, i);
                attempt->order.is_cancelled = attempt->waiters->len == 0;
                return qfs_entry_ref(attempt->order.view);
            }
        }
    }
    return NULL;
}

/* An interrupted open succeeds through the page cache, since few programs expect EINTR of it. */
static void *keep(void *pointer)
{
    struct qfs_pins *pins = pointer;
    QFS_LOCK_SCOPE(&pins->lock);

    for (;;) {
        struct qfs_open open;
        g_autoptr(qfs_entry) view = take_interrupted(pins, &open);

        if (view) {
            pthread_mutex_unlock(&pins->lock);
            pins->context.answer(&open, view, 0);
            pthread_mutex_lock(&pins->lock);
            continue;
        }
        if (pins->is_stopping && pins->threads == 0)
            return NULL;

        gint64 pause = qfs_pin_table_sweep(&pins->table);

        if (pins->threads > 0 || pause > 0)
            qfs_wait_at_most(&pins->changed, &pins->lock,
                             pins->threads > 0 ? INTERRUPT_CHECK_US : pause);
        else
            pthread_cond_wait(&pins->changed, &pins->lock);
    }
}

struct qfs_pins *qfs_pins_new(const struct qfs_pins_context *context, struct qfs_ledger *ledger,
                              GError **error)
{
    struct qfs_pins *pins = g_new(struct qfs_pins, 1);

    *pins = (struct qfs_pins){
        .context = *context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .table = qfs_pin_table_make(context->space, context->nodes, ledger),
        .attempts = g_hash_table_new(NULL, NULL),
        .failures = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    if (context->space->problem)
        pins->is_stopping = true;
    else if (pthread_create(&pins->keeper, NULL, keep, pins) != 0) {
        pins->is_stopping = true;
        qfs_pins_free(pins);
        return qfs_null(qfs_fail_as(error, EAGAIN, "cannot start a thread"));
    }
    return pins;
}

bool qfs_pins_stop(struct qfs_pins *pins)
{
    pthread_mutex_lock(&pins->lock);
    bool was_running = !pins->is_stopping;
    pins->is_stopping = true;
    pthread_cond_broadcast(&pins->changed);
    pthread_mutex_unlock(&pins->lock);
    return !was_running || qfs_join_unless_stuck(pins->keeper);
}

void qfs_pins_free(struct qfs_pins *pins)
{
    if (!qfs_pins_stop(pins))
        return;
    qfs_pin_table_clear(&pins->table);
    g_hash_table_unref(pins->attempts);
    g_hash_table_unref(pins->failures);
    g_free(pins);
}

uint64_t qfs_pins_size(struct qfs_pins *pins)
{
    QFS_LOCK_SCOPE(&pins->lock);
    g_autoptr(GList) all = g_hash_table_get_values(pins->table.pins);
    uint64_t size = 0;

    for (const GList *item = all; item; item = item->next)
        size += ((const struct qfs_pin *)item->data)->facts.size;
    return size;
}

static const char *why_not_pinned(const void *context, const struct qfs_entry *view)
{
    const struct qfs_pins *pins = context;
    const char *failure = g_hash_table_lookup(pins->failures, key_of(view));

    if (g_hash_table_contains(pins->attempts, key_of(view)))
        return "it is still being pinned";
    if (failure)
        return failure;
    return obstacle(pins, view) ? obstacle(pins, view) : QFS_NO_LOADER;
}

cJSON *qfs_pins_describe(struct qfs_pins *pins)
{
    g_autoptr(GPtrArray) views = qfs_nodes_open_views(pins->context.nodes);
    QFS_LOCK_SCOPE(&pins->lock);

    return qfs_pin_rows(&pins->table, views, why_not_pinned, pins);
}
