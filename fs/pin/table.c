#include "fs/pin/table.h"

#include "codec/base/scope.h"
#include "fs/memory/budget.h"
#include "fs/pin/passthrough.h"

#include <fcntl.h>
#include <string.h>

enum {
    KEPT_BRIEFLY_US = G_USEC_PER_SEC,
    /* Long enough for a server to restart. */
    KEPT_FOR_LOADERS_US = 300 * G_USEC_PER_SEC,
    SWEEP_MIN_US = 50 * 1000,
    SWEEP_MAX_US = 500 * 1000,
    /* About as fast as a program can take memory. */
    BYTES_TAKEN_PER_US = 20 * 1000,
};

static void pin_free(void *pointer)
{
    struct qfs_pin *pin = pointer;

    qfs_fd_clear(&pin->fd);
    g_free(pin->path);
    g_free(pin);
}

static struct qfs_ledger_key key_of(const struct qfs_pin *pin)
{
    return (struct qfs_ledger_key){QFS_LEDGER_PIN, qfs_node_inode(pin->facts.node)};
}

static uint64_t automatic_size(struct qfs_pin_facts facts)
{
    return facts.is_automatic ? facts.size : 0;
}

static struct qfs_pin *insert(struct qfs_pin_table *table, struct qfs_pin_facts facts,
                              const char *path, int fd)
{
    struct qfs_pin *pin = g_new(struct qfs_pin, 1);

    *pin = (struct qfs_pin){facts, g_strdup(path), fd, .used_at = g_get_monotonic_time()};
    g_hash_table_insert(table->pins, GSIZE_TO_POINTER(qfs_node_inode(facts.node)), pin);
    return pin;
}

struct qfs_pin_table qfs_pin_table_make(const struct qfs_pin_space *space, struct qfs_nodes *nodes,
                                        struct qfs_ledger *ledger)
{
    struct qfs_pin_table table = {space, nodes, ledger,
                                  g_hash_table_new_full(NULL, NULL, NULL, pin_free)};
    g_autoptr(GList) records = g_hash_table_get_keys(ledger->records);
    g_autoptr(GHashTable) known_ids = g_hash_table_new(NULL, NULL);

    for (const GList *item = records; item; item = item->next) {
        struct qfs_ledger_record *record = item->data;

        if (record->key.table != QFS_LEDGER_PIN)
            continue;

        const struct qfs_pin_facts *facts = g_bytes_get_data(record->bytes, NULL);

        insert(&table, *facts, (const char *)(facts + 1), g_steal_fd(&record->fd))
            ->is_wanted_again = true;
        table.automatic_size += automatic_size(*facts);
        g_hash_table_add(known_ids, GINT_TO_POINTER(facts->backing_id));
    }
    /*
     * A worker may have died with a file registered that was not in the ledger, and the kernel
     * would hold its memory until the unmount.
     */
    for (int id = space->problem ? 0 : qfs_pin_space_probe(space, NULL) - 1; id > 0; id--) {
        if (!g_hash_table_contains(known_ids, GINT_TO_POINTER(id)))
            qfs_passthrough_close(space->connection, id);
    }
    return table;
}

void qfs_pin_table_clear(struct qfs_pin_table *table)
{
    g_hash_table_unref(table->pins);
}

struct qfs_pin *qfs_pin_table_find(const struct qfs_pin_table *table, uint64_t inode)
{
    return g_hash_table_lookup(table->pins, GSIZE_TO_POINTER(inode));
}

static void supersede(void *inode, void *pointer, void *path)
{
    struct qfs_pin *pin = pointer;

    if (g_str_equal(pin->path, path))
        pin->is_wanted_again = false;
}

struct qfs_pin *qfs_pin_table_add(struct qfs_pin_table *table, struct qfs_pin_facts facts,
                                  const char *path, int fd)
{
    g_autoptr(GByteArray) record = g_byte_array_new();

    g_hash_table_foreach(table->pins, supersede, (void *)path);

    struct qfs_pin *pin = insert(table, facts, path, fd);

    g_byte_array_append(record, (const guint8 *)&facts, sizeof facts);
    g_byte_array_append(record, (const guint8 *)path, (guint)strlen(path) + 1);
    qfs_ledger_put(table->ledger, key_of(pin), record->data, record->len, fd);
    return pin;
}

void qfs_pin_table_withdraw(struct qfs_pin_table *table, struct qfs_pin_facts facts)
{
    table->automatic_size -= automatic_size(facts);
}

static void drop(struct qfs_pin_table *table, const struct qfs_pin *pin)
{
    qfs_ledger_erase(table->ledger, key_of(pin));
    qfs_passthrough_close(table->space->connection, pin->facts.backing_id);
    qfs_pin_table_withdraw(table, pin->facts);
    g_hash_table_remove(table->pins, GSIZE_TO_POINTER(qfs_node_inode(pin->facts.node)));
}

/*
 * A mapping outlives its descriptor, and under passthrough its end is never reported. But the
 * kernel grants a write lease only to a file's sole opener, and a mapping keeps a file open.
 */
static bool is_in_use(const struct qfs_pin_table *table, const struct qfs_pin *pin)
{
    if (qfs_nodes_count_handles(table->nodes, pin->facts.node) > 0)
        return true;
    if (fcntl(pin->fd, F_SETLEASE, F_WRLCK) != 0)
        return errno == EAGAIN;
    fcntl(pin->fd, F_SETLEASE, F_UNLCK);
    return false;
}

static int by_last_use(const void *a, const void *b)
{
    gint64 difference = ((const struct qfs_pin *)a)->used_at - ((const struct qfs_pin *)b)->used_at;

    return (difference > 0) - (difference < 0);
}

/* Drops the pins that have had their time. Returns the idle automatic ones, the oldest first. */
static GList *expire(struct qfs_pin_table *table)
{
    g_autoptr(GList) all = g_hash_table_get_values(table->pins);
    gint64 now = g_get_monotonic_time();
    GList *idle = NULL;

    for (const GList *item = all; item; item = item->next) {
        struct qfs_pin *pin = item->data;
        bool is_kept = pin->facts.is_automatic && pin->is_wanted_again;

        if (is_in_use(table, pin))
            pin->used_at = now;
        else if (now - pin->used_at > (is_kept ? KEPT_FOR_LOADERS_US : KEPT_BRIEFLY_US))
            drop(table, pin);
        else if (is_kept)
            idle = g_list_prepend(idle, pin);
    }
    return g_list_sort(idle, by_last_use);
}

/* A third of what would be available without them; but nothing once the reserve is touched. */
static uint64_t automatic_limit(const struct qfs_pin_table *table, struct qfs_free_memory spare)
{
    uint64_t least = MIN(spare.machine, spare.cgroup);

    return least > 0 ? (least + qfs_budget()->reserve + table->automatic_size) / 3 : 0;
}

/* Drops idle pins until the automatic ones take no more than `most`. */
static void shrink(struct qfs_pin_table *table, const GList *idle, uint64_t most)
{
    for (; idle && table->automatic_size > most; idle = idle->next)
        drop(table, idle->data);
}

bool qfs_pin_table_admit(struct qfs_pin_table *table, struct qfs_pin_facts facts, GError **error)
{
    /* Memory comes back a moment after its pin is dropped, so it is measured only once. */
    struct qfs_free_memory spare = qfs_budget_spare();
    uint64_t limit = automatic_limit(table, spare);
    g_autoptr(GList) idle = expire(table);
    uint64_t idle_size = 0;

    for (const GList *item = idle; item; item = item->next)
        idle_size += ((const struct qfs_pin *)item->data)->facts.size;

    uint64_t busy_size = table->automatic_size - idle_size;

    if (facts.is_automatic && busy_size + facts.size > limit) {
        g_autofree char *most = g_format_size(limit);
        g_autofree char *taken = g_format_size(busy_size);

        return qfs_fail_as(error, ENOMEM,
                           "pins may take a third of the available memory, %s, and others have %s",
                           most, taken);
    }

    bool needs_idle_memory = !qfs_free_memory_check(spare, facts.size, NULL);

    if (needs_idle_memory &&
        !qfs_free_memory_check(spare, facts.size - MIN(facts.size, idle_size), error))
        return false;
    shrink(table, idle, needs_idle_memory ? 0 : limit - automatic_size(facts));
    table->automatic_size += automatic_size(facts);
    qfs_budget_promise((int64_t)facts.size);
    return true;
}

gint64 qfs_pin_table_sweep(struct qfs_pin_table *table)
{
    g_autoptr(GList) idle = expire(table);

    if (!idle)
        return g_hash_table_size(table->pins) > 0 ? SWEEP_MAX_US : 0;

    struct qfs_free_memory spare = qfs_budget_spare();

    shrink(table, idle, automatic_limit(table, spare));
    return (gint64)CLAMP(MIN(spare.machine, spare.cgroup) / BYTES_TAKEN_PER_US, SWEEP_MIN_US,
                         SWEEP_MAX_US);
}
