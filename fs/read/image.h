/* A view that is ready to be read: with room for the cache key of each of its blocks. */
#pragma once

#include "cache/key.h"
#include "codec/model/model.h"
#include "codec/view/view.h"

struct qfs_image {
    struct qfs_view *view;
    struct qfs_key_memo *keys; /* so that a small read need not hash a whole block again */
};

/* The model's sources must outlive the image; the model need not. */
struct qfs_image *qfs_image_new(const struct qfs_model *model, GError **error);
void qfs_image_free(struct qfs_image *image);

typedef struct qfs_image qfs_image;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_image, qfs_image_free)
