#include "fs/schedule/backlog.h"

static void queue_free(void *queue)
{
    g_queue_free_full(queue, g_free);
}

struct qfs_backlog qfs_backlog_make(void)
{
    return (struct qfs_backlog){g_hash_table_new_full(NULL, NULL, NULL, queue_free)};
}

void qfs_backlog_clear(struct qfs_backlog *backlog)
{
    g_hash_table_unref(backlog->queues);
}

static GQueue *find_queue(const struct qfs_backlog *backlog, uint64_t subject)
{
    return g_hash_table_lookup(backlog->queues, GSIZE_TO_POINTER(subject));
}

void qfs_backlog_add(struct qfs_backlog *backlog, uint64_t subject,
                     const struct fuse_in_header *request)
{
    if (!find_queue(backlog, subject))
        g_hash_table_insert(backlog->queues, GSIZE_TO_POINTER(subject), g_queue_new());
    g_queue_push_tail(find_queue(backlog, subject), qfs_request_copy(request));
    backlog->count++;
}

static struct fuse_in_header *take_link(struct qfs_backlog *backlog, uint64_t subject, GList *link)
{
    GQueue *queue = find_queue(backlog, subject);
    struct fuse_in_header *request = link->data;

    g_queue_delete_link(queue, link);
    if (queue->length == 0)
        g_hash_table_remove(backlog->queues, GSIZE_TO_POINTER(subject));
    backlog->count--;
    return request;
}

struct fuse_in_header *qfs_backlog_take(struct qfs_backlog *backlog, uint64_t subject)
{
    const GQueue *queue = find_queue(backlog, subject);

    return queue ? take_link(backlog, subject, queue->head) : NULL;
}

static void copy_queue(void *subject, void *queue, void *copies)
{
    for (const GList *link = ((GQueue *)queue)->head; link; link = link->next)
        g_ptr_array_add(copies, qfs_request_copy(link->data));
}

void qfs_backlog_copy(const struct qfs_backlog *backlog, GPtrArray *copies)
{
    g_hash_table_foreach(backlog->queues, copy_queue, copies);
}

void qfs_backlog_remove(struct qfs_backlog *backlog, uint64_t subject,
                        const struct fuse_in_header *request)
{
    const GQueue *queue = find_queue(backlog, subject);

    for (GList *link = queue ? queue->head : NULL; link; link = link->next) {
        if (((const struct fuse_in_header *)link->data)->unique == request->unique) {
            g_free(take_link(backlog, subject, link));
            return;
        }
    }
}
