#include "fs/read/image.h"

struct qfs_image *qfs_image_new(GPtrArray *tensors, GHashTable *metadata, GError **error)
{
    static _Atomic uint64_t last_serial;
    g_autoptr(qfs_view) view = qfs_view_new(tensors, metadata, error);

    if (!view)
        return NULL;

    struct qfs_image image = {.serial = ++last_serial,
                              .keys = g_try_new0(struct qfs_key_memo, view->block_count + 1)};

    if (!image.keys)
        return qfs_null(qfs_fail_as(error, ENOMEM, "there is no memory for a view so large"));
    image.view = g_steal_pointer(&view);
    return g_memdup2(&image, sizeof image);
}

void qfs_image_free(struct qfs_image *image)
{
    qfs_view_free(image->view);
    g_free(image->keys);
    g_free(image);
}
