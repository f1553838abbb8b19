#include "fs/read/keyed_view.h"

struct qfs_keyed_view *qfs_keyed_view_new(GPtrArray *tensors, GHashTable *metadata,
                                          enum qfs_output float_type, GError **error)
{
    g_autoptr(qfs_view) view = qfs_view_new(tensors, metadata, float_type, error);

    if (!view)
        return NULL;

    struct qfs_keyed_view keyed = {.keys = g_try_new0(struct qfs_key_memo, view->block_count + 1)};

    if (!keyed.keys)
        return qfs_null(qfs_fail_as(error, ENOMEM, "there is no memory for a view so large"));
    keyed.view = g_steal_pointer(&view);
    keyed.lead = qfs_lead_new();
    return g_memdup2(&keyed, sizeof keyed);
}

void qfs_keyed_view_free(struct qfs_keyed_view *keyed)
{
    qfs_view_free(keyed->view);
    qfs_lead_free(keyed->lead);
    g_free(keyed->keys);
    g_free(keyed);
}
