#include "fs/fuse/nodes.h"

#include "codec/base/scope.h"
#include "fs/store/portrait.h"

#include <fuse_lowlevel.h>
#include <string.h>

struct node {
    uint64_t number;
    uint64_t lookups; /* since this worker began; the kernel may know of more */
    GBytes *portrait;
    struct qfs_entry *entry; /* NULL until it is needed again */
    bool was_used;
    GHashTable *handles;           /* a set; NULL if it is not open */
    unsigned watched;              /* of its handles */
    unsigned source_count;         /* in the ledger */
    struct qfs_sources *inherited; /* if it is open and has no entry yet */
};

struct qfs_nodes {
    struct qfs_tree *tree;
    struct qfs_entry *root;
    const struct qfs_ledger *ledger;
    pthread_mutex_t reviving; /* comes before `lock` */
    pthread_mutex_t lock;
    GHashTable *by_number;
};

static void node_free(void *pointer)
{
    struct node *node = pointer;

    g_bytes_unref(node->portrait);
    g_clear_pointer(&node->entry, qfs_entry_unref);
    g_clear_pointer(&node->handles, g_hash_table_unref);
    g_clear_pointer(&node->inherited, qfs_sources_free);
    g_free(node);
}

static struct node *find(const struct qfs_nodes *nodes, uint64_t number)
{
    return g_hash_table_lookup(nodes->by_number, &number);
}

static struct node *add(struct qfs_nodes *nodes, uint64_t number, GBytes *portrait)
{
    struct node *node = g_new(struct node, 1);

    *node = (struct node){.number = number, .portrait = portrait};
    g_hash_table_insert(nodes->by_number, &node->number, node);
    return node;
}

static void add_handle(struct node *node, uint64_t handle)
{
    if (!node->handles)
        node->handles = g_hash_table_new(NULL, NULL);
    g_hash_table_add(node->handles, GSIZE_TO_POINTER(handle));
    node->watched += (handle & QFS_HANDLE_WATCHED) != 0;
}

/* A source's record is its stat and then its name. */
static void keep_sources(const struct qfs_nodes *nodes, struct node *node,
                         const struct qfs_sources *sources)
{
    for (; node->source_count < sources->files->len; node->source_count++) {
        const struct qfs_source *source = sources->files->pdata[node->source_count];
        g_autoptr(GByteArray) record = g_byte_array_new();

        g_byte_array_append(record, (const void *)&source->stat, sizeof source->stat);
        g_byte_array_append(record, (const void *)source->name, (guint)strlen(source->name) + 1);
        qfs_ledger_put(nodes->ledger,
                       (struct qfs_ledger_key){QFS_LEDGER_SOURCE, node->number, node->source_count},
                       record->data, record->len, source->fd);
    }
}

/* From the last on, so that those left by a death are still found by counting from 0. */
static void drop_sources(const struct qfs_nodes *nodes, struct node *node)
{
    while (node->source_count > 0)
        qfs_ledger_erase(nodes->ledger, (struct qfs_ledger_key){QFS_LEDGER_SOURCE, node->number,
                                                                --node->source_count});
}

static void inherit_sources(const struct qfs_nodes *nodes, struct node *node)
{
    struct qfs_ledger_record *record;

    if (node->handles)
        node->inherited = qfs_portrait_sources(nodes->tree, node->portrait);
    for (; (record = qfs_ledger_find(
                nodes->ledger,
                (struct qfs_ledger_key){QFS_LEDGER_SOURCE, node->number, node->source_count}));
         node->source_count++) {
        const struct stat *stat = g_bytes_get_data(record->bytes, NULL);

        if (node->handles)
            qfs_sources_add(node->inherited, (const char *)(stat + 1), stat,
                            g_steal_fd(&record->fd));
    }
    if (!node->handles)
        drop_sources(nodes, node);
}

static void inherit(struct qfs_nodes *nodes)
{
    g_autoptr(GList) records = g_hash_table_get_keys(nodes->ledger->records);

    for (enum qfs_ledger_table table = QFS_LEDGER_NODE; table <= QFS_LEDGER_SOURCE; table++) {
        for (const GList *item = records; item; item = item->next) {
            const struct qfs_ledger_record *record = item->data;
            struct node *node = find(nodes, record->key.inode);

            if (table == QFS_LEDGER_NODE && record->key.table == table)
                add(nodes, record->key.inode, g_bytes_ref(record->bytes));
            else if (table == QFS_LEDGER_HANDLE && record->key.table == table && node)
                add_handle(node, record->key.item);
            else if (table == QFS_LEDGER_SOURCE && record->key.table == QFS_LEDGER_NODE)
                inherit_sources(nodes, node);
        }
    }
}

struct qfs_nodes *qfs_nodes_new(struct qfs_tree *tree, struct qfs_entry *root,
                                struct qfs_ledger *ledger)
{
    struct qfs_nodes *nodes = g_new(struct qfs_nodes, 1);

    *nodes = (struct qfs_nodes){
        .tree = tree,
        .root = qfs_entry_ref(root),
        .ledger = ledger,
        .reviving = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_number = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, node_free),
    };
    inherit(nodes);
    return nodes;
}

void qfs_nodes_free(struct qfs_nodes *nodes)
{
    g_hash_table_unref(nodes->by_number);
    qfs_entry_unref(nodes->root);
    g_free(nodes);
}

static struct node *find_or_add(struct qfs_nodes *nodes, struct qfs_entry *entry)
{
    struct node *node = find(nodes, entry->stat.st_ino);

    if (!node) {
        node = add(nodes, entry->stat.st_ino, qfs_portrait_of(entry));
        qfs_ledger_put(nodes->ledger, (struct qfs_ledger_key){QFS_LEDGER_NODE, node->number},
                       g_bytes_get_data(node->portrait, NULL), g_bytes_get_size(node->portrait),
                       -1);
    }
    if (!node->handles) {
        g_clear_pointer(&node->entry, qfs_entry_unref);
        node->entry = qfs_entry_ref(entry);
    }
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
    if (node->lookups == 0 && !node->handles)
        drop(nodes, number);
}

/* For use outside the lock. A copy, as ThreadSanitizer cannot see GLib count references. */
static GBytes *copy_portrait(const struct node *node)
{
    return g_bytes_new(g_bytes_get_data(node->portrait, NULL), g_bytes_get_size(node->portrait));
}

/* Gives the entry, or else the portrait of a node that has none. */
static struct qfs_entry *peek(struct qfs_nodes *nodes, uint64_t number, GBytes **portrait,
                              bool *is_open)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find(nodes, number);

    if (!node)
        return NULL;
    node->was_used = true;
    *is_open = node->handles != NULL;
    *portrait = node->entry ? NULL : copy_portrait(node);
    return node->entry ? qfs_entry_ref(node->entry) : NULL;
}

/*
 * Every request on the node comes by here first, so until this ends its handles stay as they are.
 */
static void revive(struct qfs_nodes *nodes, uint64_t number)
{
    QFS_LOCK_SCOPE(&nodes->reviving);

    pthread_mutex_lock(&nodes->lock);
    struct node *node = find(nodes, number);
    struct qfs_sources *sources = node ? g_steal_pointer(&node->inherited) : NULL;
    pthread_mutex_unlock(&nodes->lock);
    if (!sources)
        return;

    struct qfs_entry *entry =
        qfs_portrait_revive(nodes->tree, node->portrait, sources, g_hash_table_size(node->handles));

    pthread_mutex_lock(&nodes->lock);
    node->entry = entry;
    pthread_mutex_unlock(&nodes->lock);
}

static bool find_again(struct qfs_nodes *nodes, uint64_t number, GBytes *portrait)
{
    g_autoptr(qfs_entry) entry = qfs_portrait_find(nodes->tree, portrait, NULL);
    QFS_LOCK_SCOPE(&nodes->lock);

    return entry && find(nodes, number) && find_or_add(nodes, entry);
}

struct qfs_entry *qfs_nodes_get(struct qfs_nodes *nodes, uint64_t number)
{
    if (number == FUSE_ROOT_ID)
        return qfs_entry_ref(nodes->root);
    for (;;) {
        g_autoptr(GBytes) portrait = NULL;
        bool is_open = false;
        struct qfs_entry *entry = peek(nodes, number, &portrait, &is_open);

        if (!portrait)
            return entry;
        if (is_open)
            revive(nodes, number);
        else if (!find_again(nodes, number, portrait))
            return NULL;
    }
}

bool qfs_nodes_open(struct qfs_nodes *nodes, struct qfs_entry *entry, uint64_t handle)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find_or_add(nodes, entry);

    if (node->entry != entry)
        return false;
    if (!node->handles && !entry->error)
        keep_sources(nodes, node, entry->asset->sources);
    if (!(handle & QFS_HANDLE_OWN))
        qfs_ledger_grant(nodes->ledger,
                         (struct qfs_ledger_key){QFS_LEDGER_HANDLE, node->number, handle},
                         handle & ~QFS_HANDLE_WATCHED);
    add_handle(node, handle);
    return true;
}

bool qfs_nodes_close(struct qfs_nodes *nodes, uint64_t number, uint64_t handle, bool *is_watched)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = find(nodes, number);

    if (!node || !node->handles || !g_hash_table_remove(node->handles, GSIZE_TO_POINTER(handle)))
        return false;
    qfs_ledger_erase(nodes->ledger, (struct qfs_ledger_key){QFS_LEDGER_HANDLE, number, handle});
    node->watched -= (handle & QFS_HANDLE_WATCHED) != 0;
    *is_watched = node->watched > 0;
    if (g_hash_table_size(node->handles) == 0) {
        g_clear_pointer(&node->handles, g_hash_table_unref);
        drop_sources(nodes, node);
    }
    return true;
}

bool qfs_nodes_is_open(struct qfs_nodes *nodes, uint64_t number)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    const struct node *node = find(nodes, number);

    return node && node->handles;
}

static void let_go_if_unused(void *number, void *pointer, void *unused)
{
    struct node *node = pointer;

    if (!node->was_used && !node->handles)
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
static GBytes *portrait_if_closed(struct qfs_nodes *nodes, uint64_t number, uint64_t *lookups)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    const struct node *node = find(nodes, number);

    if (!node || node->handles)
        return NULL;
    *lookups = node->lookups;
    return copy_portrait(node);
}

bool qfs_nodes_prune(struct qfs_nodes *nodes, uint64_t number)
{
    uint64_t lookups = 0;
    g_autoptr(GBytes) portrait = portrait_if_closed(nodes, number, &lookups);
    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_entry) entry = portrait ? qfs_portrait_find(nodes->tree, portrait, &error) : NULL;
    QFS_LOCK_SCOPE(&nodes->lock);
    const struct node *node = find(nodes, number);

    /* A look-up meanwhile means that it has come back. */
    if (node &&
        (entry || !error || error->code != ESTALE || node->handles || node->lookups != lookups))
        return false;
    if (node)
        drop(nodes, number);
    return true;
}
