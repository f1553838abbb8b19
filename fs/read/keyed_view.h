/* A view that one engine reads, with room for the cache key of each of its blocks. */
#pragma once

#include "cache/key.h"
#include "codec/view/view.h"
#include "fs/read/lead.h"

struct qfs_keyed_view {
    struct qfs_view *view;
    struct qfs_key_memo *keys; /* so that a small read need not hash a whole block again */
    struct qfs_lead *lead;
};

/* As qfs_view_new(). The tensors' sources must outlive it. */
struct qfs_keyed_view *qfs_keyed_view_new(GPtrArray *tensors, GHashTable *metadata,
                                          enum qfs_output float_type, GError **error);
void qfs_keyed_view_free(struct qfs_keyed_view *keyed);

typedef struct qfs_keyed_view qfs_keyed_view;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_keyed_view, qfs_keyed_view_free)
