/* A view that is ready to be read: with room for the cache key of each of its blocks. */
#pragma once

#include "cache/key.h"
#include "codec/view/view.h"

struct qfs_image {
    uint64_t serial; /* no other image of this process has it */
    struct qfs_view *view;
    struct qfs_key_memo *keys; /* so that a small read need not hash a whole block again */
};

/* As qfs_view_new(). The tensors' sources must outlive the image. */
struct qfs_image *qfs_image_new(GPtrArray *tensors, GHashTable *metadata, GError **error);
void qfs_image_free(struct qfs_image *image);

typedef struct qfs_image qfs_image;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_image, qfs_image_free)
