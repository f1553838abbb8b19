#include "fs/pin/order.h"

#include "codec/base/scope.h"
#include "fs/pin/fill.h"
#include "fs/pin/passthrough.h"
#include "fs/supervisor/quarantine.h"

static bool check_worthwhile(const struct qfs_pin_order *order, GError **error)
{
    const struct qfs_pins_context *context = order->context;

    if (!order->first_handle)
        return true;
    if (!qfs_loaders_confirm(context->nodes, &order->cause, order->first_handle))
        return qfs_fail_as(error, ECANCELED, QFS_NO_LOADER);
    return qfs_ahead_cached_size(context->ahead, order->view) <
               (uint64_t)order->view->stat.st_size / 2 ||
           qfs_fail_as(error, ECANCELED, "most of it was there already");
}

static bool decode(struct qfs_pin_order *order, const struct qfs_entry *view, int fd,
                   GError **error)
{
    struct qfs_pin_fill fill = {order->context->engine, qfs_entry_keyed_view(view)->view, fd,
                                &order->is_cancelled};
    /* The kernel's requests have even numbers. */
    bool ok = (qfs_quarantine_begin_task(order->cause.handle | 1, order->cause.is_resent) ||
               qfs_fail_as(error, EIO, "that has killed too many workers")) &&
              qfs_quarantine_enter(view->version->sources->files->pdata[0], error) &&
              order->admit(order->owner, error) && qfs_pin_fill(&fill, error);

    qfs_quarantine_end_task();
    return ok;
}

int qfs_pin_order_fulfil(struct qfs_pin_order *order, int32_t *backing_id, GError **error)
{
    const struct qfs_pins_context *context = order->context;
    /* It holds the view open for itself, since those who wait may leave. */
    uint64_t handle = (order->cause.handle & ~QFS_HANDLE_WATCHED) | QFS_HANDLE_OWN;
    g_autoptr(qfs_entry) view = check_worthwhile(order, error)
                                    ? qfs_nodes_open(context->nodes, order->view, handle, error)
                                    : NULL;

    if (!view)
        return -1;

    qfs_autoclose int fd = qfs_pin_space_create(context->space, error);
    bool is_filled = fd >= 0 && decode(order, view, fd, error);

    qfs_nodes_close(context->nodes, view->stat.st_ino, handle, NULL);
    *backing_id = is_filled ? qfs_passthrough_open(context->space->connection, fd, error) : 0;
    return *backing_id ? g_steal_fd(&fd) : -1;
}

bool qfs_pin_order_is_current(const struct qfs_pin_order *order)
{
    const struct qfs_sources *sources = order->view->version->sources;

    return qfs_sources_are_current(sources, sources->files, NULL);
}
