#include "fs/fuse/nodes.h"

#include "codec/base/scope.h"

#include <fuse_lowlevel.h>

struct node {
    uint64_t number;
    uint64_t lookups;
    struct qfs_entry *entry;
};

struct qfs_nodes {
    pthread_mutex_t lock;
    GHashTable *by_number;
    struct qfs_entry *root;
};

static void node_free(void *pointer)
{
    qfs_entry_unref(((struct node *)pointer)->entry);
    g_free(pointer);
}

struct qfs_nodes *qfs_nodes_new(struct qfs_entry *root)
{
    struct qfs_nodes *nodes = g_new(struct qfs_nodes, 1);

    *nodes = (struct qfs_nodes){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_number = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, node_free),
        .root = qfs_entry_ref(root),
    };
    return nodes;
}

void qfs_nodes_free(struct qfs_nodes *nodes)
{
    g_hash_table_unref(nodes->by_number);
    qfs_entry_unref(nodes->root);
    g_free(nodes);
}

void qfs_nodes_remember(struct qfs_nodes *nodes, struct qfs_entry *entry)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    uint64_t number = entry->stat.st_ino;
    struct node *node = g_hash_table_lookup(nodes->by_number, &number);

    if (!node) {
        node = g_new(struct node, 1);
        *node = (struct node){number, 0, qfs_entry_ref(entry)};
        g_hash_table_insert(nodes->by_number, &node->number, node);
    }
    node->lookups++;
}

void qfs_nodes_forget(struct qfs_nodes *nodes, uint64_t number, uint64_t lookups)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = g_hash_table_lookup(nodes->by_number, &number);

    if (node && (node->lookups -= lookups) == 0)
        g_hash_table_remove(nodes->by_number, &number);
}

struct qfs_entry *qfs_nodes_get(struct qfs_nodes *nodes, uint64_t number)
{
    QFS_LOCK_SCOPE(&nodes->lock);
    struct node *node = g_hash_table_lookup(nodes->by_number, &number);

    if (number == FUSE_ROOT_ID)
        return qfs_entry_ref(nodes->root);
    return node ? qfs_entry_ref(node->entry) : NULL;
}
