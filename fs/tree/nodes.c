#include "fs/tree/nodes.h"

#include "codec/base/scope.h"
#include "fs/tree/entry_record.h"
#include "fs/tree/holdings.h"

/* The owner and mode that a folder was first seen with. */
struct first_access {
    uid_t uid;
    gid_t gid;
    mode_t mode; /* 0 until then */
    bool has_changed;
};

struct node {
    uint64_t number;
    uint64_t lookups; /* since this worker began; the kernel may know of more */
    GBytes *record;
    struct qfs_entry *entry; /* NULL until it is needed again; the same for as long as it is busy */
    bool was_used;
    bool is_inherited;
    unsigned opening;    /* opens that are under way */
    GHashTable *handles; /* a set; NULL if it is not open */
    int watched;         /* of its handles */
    int granted[2];      /* of those that the kernel has, on the first node and on the second */
    struct first_access access;
};

struct qfs_nodes {
    struct qfs_store *store;
    struct qfs_entry *root;
    struct first_access root_access;
    const struct qfs_ledger *ledger;
    pthread_mutex_t lock;
    GHashTable *by_number;
    struct qfs_holdings *holdings;
};

static void node_free(void *pointer)
{
    struct node *node = pointer;

    g_bytes_unref(node->record);
    g_clear_pointer(&node->entry, qfs_entry_unref);
    g_clear_pointer(&node->handles, g_hash_table_unref);
    g_free(node);
}

static bool is_busy(const struct node *node)
{
    return node->handles || node->opening > 0;
}

static struct node *find(const struct qfs_nodes *nodes, uint64_t number)
{
    return g_hash_table_lookup(nodes->by_number, &number);
}

static struct node *add(struct qfs_nodes *nodes, uint64_t number, GBytes *record)
{
    struct node *node = g_new(struct node, 1);

    *node = (struct node){.number = number, .record = record};
    g_hash_table_insert(nodes->by_number, &node->number, node);
    return node;
}

static bool note_access(struct first_access *first, const struct stat *now)
{
    if (!first->mode)
        *first = (struct first_access){now->st_uid, now->st_gid, now->st_mode};
    first->has_changed |=
        first->uid != now->st_uid || first->gid != now->st_gid || first->mode != now->st_mode;
    return first->has_changed;
}

static void count_handle(struct node *node, uint64_t handle, int step)
{
    if (handle & QFS_HANDLE_WATCHED)
        node->watched += step;
    if (!(handle & QFS_HANDLE_OWN))
        node->granted[(handle & QFS_HANDLE_SECOND) != 0] += step;
}

static void add_handle(struct node *node, uint64_t handle)
{
    if (!node->handles)
        node->handles = g_hash_table_new(NULL, NULL);
    if (g_hash_table_add(node->handles, GSIZE_TO_POINTER(handle)))
        count_handle(node, handle, 1);
}

static void restore_if_open(void *number, void *pointer, void *holdings)
{
    struct node *node = pointer;

    if (!node->handles)
        return;
    node->entry = qfs_entry_record_restore(node->record);
    if (qfs_holdings_restore(holdings, node->entry, g_hash_table_size(node->handles)))
        return;
    g_clear_pointer(&node->entry, qfs_entry_unref);
    g_clear_pointer(&node->handles, g_hash_table_unref);
    node->watched = node->granted[0] = node->granted[1] = 0;
}

static void inherit(struct qfs_nodes *nodes)
{
    g_autoptr(GList) records = g_hash_table_get_keys(nodes->ledger->records);

    for (const GList *item = records; item; item = item->next) {
        const struct qfs_ledger_record *record = item->data;

        if (record->key.table == QFS_LEDGER_NODE)
            add(nodes, record->key.number, g_bytes_ref(record->bytes))->is_inherited = true;
    }
    for (const GList *item = records; item; item = item->next) {
        const struct qfs_ledger_key *key = item->data;

        if (key->table == QFS_LEDGER_HANDLE && find(nodes, key->number))
            add_handle(find(nodes, key->number), key->item);
    }
    g_hash_table_foreach(nodes->by_number, restore_if_open, nodes->holdings);
    qfs_holdings_settle(nodes->holdings);
}

struct qfs_nodes *qfs_nodes_new(struct qfs_store *store, struct qfs_entry *root,
                                struct qfs_ledger *ledger)
{
    struct qfs_nodes *nodes = g_new(struct qfs_nodes, 1);

    *nodes = (struct qfs_nodes){
        .store = store,
        .root = qfs_entry_ref(root),
        .ledger = ledger,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_number = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, node_free),
        .holdings = qfs_holdings_new(store, ledger),
    };
    note_access(&nodes->root_access, &root->stat);
    inherit(nodes);
    return nodes;
}

void qfs_nodes_free(struct qfs_nodes *nodes)
{
    g_hash_table_unref(nodes->by_number);
    qfs_holdings_free(nodes->holdings);
    qfs_entry_unref(nodes->root);
    g_free(nodes);
}

bool qfs_nodes_note_access(struct qfs_nodes *nodes, uint64_t number, const struct stat *now)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find(nodes, number);

    if (number == QFS_ROOT_NODE)
        return note_access(&nodes->root_access, now);
    return !node || note_access(&node->access, now);
}

static struct node *find_or_add(struct qfs_nodes *nodes, struct qfs_entry *entry)
{
    struct node *node = find(nodes, entry->stat.st_ino);

    if (!node) {
        node = add(nodes, entry->stat.st_ino, qfs_entry_record_of(entry));
        qfs_ledger_put(nodes->ledger, (struct qfs_ledger_key){QFS_LEDGER_NODE, node->number},
                       g_bytes_get_data(node->record, NULL), g_bytes_get_size(node->record), -1);
    }
    /* Any two texts of one inode are alike, but files are open through one version. */
    if (!is_busy(node) || !qfs_entry_holds_files(entry)) {
        qfs_entry_ref(entry);
        g_clear_pointer(&node->entry, qfs_entry_unref);
        node->entry = entry;
    }
    note_access(&node->access, &entry->stat);
    node->was_used = true;
    return node;
}

void qfs_nodes_remember(struct qfs_nodes *nodes, struct qfs_entry *entry)
{
    QFS_LOCK_SCOPE(&nodes->lock);

    find_or_add(nodes, entry)->lookups++;
}

static void drop(struct qfs_nodes *nodes, uint64_t number)
{
    qfs_ledger_erase(nodes->ledger, (struct qfs_ledger_key){QFS_LEDGER_NODE, number});
    g_hash_table_remove(nodes->by_number, &number);
}

void qfs_nodes_forget(struct qfs_nodes *nodes, uint64_t number, uint64_t lookups)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find(nodes, number);

    if (!node)
        return;
    node->lookups -= MIN(lookups, node->lookups);
    /* Its count is too low, and the kernel may still know its other node. Pruning will drop it. */
    if (node->lookups == 0 && !is_busy(node) && !node->is_inherited)
        drop(nodes, number);
}

/* For use outside the lock. A copy, as ThreadSanitizer cannot see GLib count references. */
static GBytes *copy_record(const struct node *node)
{
    return g_bytes_new(g_bytes_get_data(node->record, NULL), g_bytes_get_size(node->record));
}

/* Returns a node's entry. If that has been let go, returns NULL and sets `*record`. */
static struct qfs_entry *peek(struct qfs_nodes *nodes, uint64_t number, GBytes **record)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find(nodes, number);

    if (!node)
        return NULL;
    node->was_used = true;
    *record = node->entry ? NULL : copy_record(node);
    return node->entry ? qfs_entry_ref(node->entry) : NULL;
}

static struct qfs_entry *find_again(struct qfs_nodes *nodes, GBytes *record, GError **error)
{
    g_autoptr(qfs_entry) entry = qfs_entry_record_find(nodes->store, record, error);
    QFS_LOCK_SCOPE(&nodes->lock);

    if (entry && find(nodes, entry->stat.st_ino))
        return qfs_entry_ref(find_or_add(nodes, entry)->entry);
    return g_steal_pointer(&entry);
}

struct qfs_entry *qfs_nodes_get(struct qfs_nodes *nodes, uint64_t number, GError **error)
{
    g_autoptr(GBytes) record = NULL;
    struct qfs_entry *entry =
        number == QFS_ROOT_NODE ? qfs_entry_ref(nodes->root) : peek(nodes, number, &record);

    if (record)
        return find_again(nodes, record, error);
    return entry ? entry : qfs_null(qfs_fail_as(error, ESTALE, "the inode is unknown"));
}

/* Keeps the node's entry in place until end_open(), and returns it. */
static struct qfs_entry *begin_open(struct qfs_nodes *nodes, struct qfs_entry *known)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find_or_add(nodes, known);

    node->opening++;
    return qfs_entry_ref(node->entry);
}

/* Ends an open that has begun, and records its handle if the open has gone well so far. */
static bool end_open(struct qfs_nodes *nodes, const struct qfs_entry *entry, uint64_t handle,
                     bool ok, GError **error)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find(nodes, entry->stat.st_ino);

    node->opening--;
    if (!ok || (!node->handles && !qfs_holdings_add(nodes->holdings, entry, error)))
        return false;
    if (!(handle & QFS_HANDLE_OWN))
        qfs_ledger_grant(nodes->ledger,
                         (struct qfs_ledger_key){QFS_LEDGER_HANDLE, node->number, handle},
                         handle & ~(QFS_HANDLE_WATCHED | QFS_HANDLE_SECOND));
    add_handle(node, handle);
    return true;
}

static void close_files(const struct qfs_nodes *nodes, const struct qfs_entry *entry)
{
    if (!qfs_entry_holds_files(entry))
        return;
    qfs_version_close(entry->version);
    qfs_catalog_keep_parsed(nodes->store->catalog, entry->version);
}

static bool open_files(const struct qfs_nodes *nodes, const struct qfs_entry *entry, GError **error)
{
    if (qfs_entry_holds_files(entry) && !qfs_version_open(entry->version, error))
        return false;
    if (qfs_entry_access_holds(nodes->store, entry))
        return true;
    /* The look-up that follows must not go by a check that is a moment old. */
    if (entry->version)
        entry->version->checked_at = 0;
    close_files(nodes, entry);
    return qfs_fail_as(error, ESTALE, "%s: its permissions have changed", entry->path);
}

struct qfs_entry *qfs_nodes_open(struct qfs_nodes *nodes, struct qfs_entry *known, uint64_t handle,
                                 GError **error)
{
    g_autoptr(qfs_entry) entry = begin_open(nodes, known);
    bool is_open = open_files(nodes, entry, error);

    if (end_open(nodes, entry, handle, is_open, error))
        return g_steal_pointer(&entry);
    if (is_open)
        close_files(nodes, entry);
    return NULL;
}

/* Returns the entry that the handle was open through. Sets `*is_watched` if another still is. */
static struct qfs_entry *remove_handle(struct qfs_nodes *nodes, uint64_t number, uint64_t handle,
                                       bool *is_watched)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find(nodes, number);

    if (!node || !node->handles || !g_hash_table_remove(node->handles, GSIZE_TO_POINTER(handle)))
        return NULL;
    qfs_ledger_erase(nodes->ledger, (struct qfs_ledger_key){QFS_LEDGER_HANDLE, number, handle});
    count_handle(node, handle, -1);
    *is_watched = node->watched > 0;
    if (g_hash_table_size(node->handles) == 0) {
        g_clear_pointer(&node->handles, g_hash_table_unref);
        qfs_holdings_remove(nodes->holdings, node->entry);
    }
    return qfs_entry_ref(node->entry);
}

void qfs_nodes_close(struct qfs_nodes *nodes, uint64_t number, uint64_t handle,
                     const struct qfs_nodes_watcher *watcher)
{
    bool is_watched;
    g_autoptr(qfs_entry) entry = remove_handle(nodes, number, handle, &is_watched);

    if (entry && watcher && !is_watched)
        watcher->leave(watcher->context, entry);
    if (entry)
        close_files(nodes, entry);
}

bool qfs_nodes_has_handle(struct qfs_nodes *nodes, uint64_t number, uint64_t handle)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    const struct node *node = find(nodes, number);

    return node && node->handles && g_hash_table_contains(node->handles, GSIZE_TO_POINTER(handle));
}

unsigned qfs_nodes_count_handles(struct qfs_nodes *nodes, uint64_t node)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    const struct node *found = find(nodes, qfs_node_inode(node));

    return found ? (unsigned)found->granted[(node & QFS_NODE_SECOND) != 0] : 0;
}

static void add_if_open_view(void *number, void *pointer, void *views)
{
    const struct node *node = pointer;

    if (node->granted[0] + node->granted[1] > 0 && node->entry->kind == QFS_ENTRY_VIEW)
        g_ptr_array_add(views, qfs_entry_ref(node->entry));
}

GPtrArray *qfs_nodes_open_views(struct qfs_nodes *nodes)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    GPtrArray *views = g_ptr_array_new_with_free_func((GDestroyNotify)qfs_entry_unref);

    g_hash_table_foreach(nodes->by_number, add_if_open_view, views);
    return views;
}

static void let_go_if_unused(void *number, void *pointer, void *unused)
{
    struct node *node = pointer;

    if (!node->was_used && !is_busy(node))
        g_clear_pointer(&node->entry, qfs_entry_unref);
    node->was_used = false;
}

void qfs_nodes_sweep(struct qfs_nodes *nodes)
{
    QFS_LOCK_SCOPE(&nodes->lock);

    g_hash_table_foreach(nodes->by_number, let_go_if_unused, NULL);
}

GArray *qfs_nodes_numbers(struct qfs_nodes *nodes, size_t at_least)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GHashTableIter all;

    if (g_hash_table_size(nodes->by_number) < at_least)
        return numbers;
    g_hash_table_iter_init(&all, nodes->by_number);
    for (void *number; g_hash_table_iter_next(&all, &number, NULL);)
        g_array_append_vals(numbers, number, 1);
    return numbers;
}

/* NULL if the node is open, or unknown. */
static GBytes *record_if_closed(struct qfs_nodes *nodes, uint64_t number, uint64_t *lookups)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    const struct node *node = find(nodes, number);

    if (!node || node->handles)
        return NULL;
    *lookups = node->lookups;
    return copy_record(node);
}

bool qfs_nodes_prune(struct qfs_nodes *nodes, uint64_t number)
{
    uint64_t lookups = 0;
    g_autoptr(GBytes) record = record_if_closed(nodes, number, &lookups);
    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_entry) entry =
        record ? qfs_entry_record_find(nodes->store, record, &error) : NULL;
    QFS_LOCK_SCOPE(&nodes->lock);
    const struct node *node = find(nodes, number);

    /* A look-up meanwhile means that it has come back. */
    if (node &&
        (entry || !error || error->code != ESTALE || is_busy(node) || node->lookups != lookups))
        return false;
    if (node)
        drop(nodes, number);
    return true;
}
