#include "fs/store/asset.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"

struct qfs_asset *qfs_asset_new_model(int root, const char *folder, const char *file)
{
    struct qfs_asset *asset = g_atomic_rc_box_new0(struct qfs_asset);

    asset->sources = qfs_sources_new(root, folder);
    asset->file = g_strdup(file);
    pthread_mutex_init(&asset->lock, NULL);
    return asset;
}

struct qfs_asset *qfs_asset_new_file(int root, const char *folder, const char *file,
                                     const struct stat *stat)
{
    struct qfs_asset *asset = qfs_asset_new_model(root, folder, file);

    asset->kind = QFS_ASSET_FILE;
    qfs_sources_add(asset->sources, file, stat);
    return asset;
}

struct qfs_asset *qfs_asset_ref(struct qfs_asset *asset)
{
    return g_atomic_rc_box_acquire(asset);
}

static void asset_clear(void *pointer)
{
    struct qfs_asset *asset = pointer;

    g_clear_pointer(&asset->image, qfs_image_free);
    qfs_sources_free(asset->sources);
    pthread_mutex_destroy(&asset->lock);
    g_free(asset->file);
    g_free(asset->format);
    g_free(asset->problem);
}

void qfs_asset_unref(struct qfs_asset *asset)
{
    g_atomic_rc_box_release_full(asset, asset_clear);
}

/* Makes the image, and returns the model that it shows. */
static struct qfs_model *load(struct qfs_asset *asset, GError **error)
{
    g_autoptr(qfs_model) model = qfs_model_open(asset->sources, asset->file, error);

    if (!model)
        return NULL;
    if (model->needs_view && !(asset->image = qfs_image_new(model, error)))
        return qfs_null(qfs_source_blame(asset->sources->files->pdata[0], error));
    return g_steal_pointer(&model);
}

bool qfs_asset_examine(struct qfs_asset *asset)
{
    QFS_LOCK_SCOPE(&asset->lock);

    if (asset->kind != QFS_ASSET_UNREAD)
        return false;

    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_model) model = load(asset, &error);

    qfs_sources_suspend(asset->sources);
    if (!model) {
        asset->kind = QFS_ASSET_BROKEN;
        asset->problem = qfs_text_printable(error->message);
        if (error->code != QFS_EINVALID && error->code != EACCES)
            asset->retry_at = g_get_monotonic_time() + G_USEC_PER_SEC / 2;
        return true;
    }
    asset->kind = model->needs_view ? QFS_ASSET_MODEL : QFS_ASSET_FILE;
    asset->format = g_steal_pointer(&model->format);
    asset->stored_size = model->stored_size;
    asset->view_size = asset->image ? asset->image->view->size : 0;
    asset->tensor_count = model->tensors->len;
    return true;
}

bool qfs_asset_is_current(const struct qfs_asset *asset)
{
    if (asset->retry_at && g_get_monotonic_time() >= asset->retry_at)
        return false;
    return qfs_sources_are_current(asset->sources);
}

bool qfs_asset_open(struct qfs_asset *asset, GError **error)
{
    QFS_LOCK_SCOPE(&asset->lock);

    if (asset->users == 0 && !qfs_sources_resume(asset->sources, error))
        return false;
    if (asset->kind == QFS_ASSET_MODEL && !asset->image) {
        g_autoptr(qfs_model) model = load(asset, error);

        if (!asset->image || asset->image->view->size != asset->view_size) {
            g_clear_pointer(&asset->image, qfs_image_free);
            qfs_sources_suspend(asset->sources);
            return model && qfs_source_fail_rewritten(asset->sources->files->pdata[0], error);
        }
    }
    asset->users++;
    return true;
}

void qfs_asset_close(struct qfs_asset *asset)
{
    QFS_LOCK_SCOPE(&asset->lock);

    if (--asset->users == 0)
        qfs_sources_suspend(asset->sources);
}

void qfs_asset_trim(struct qfs_asset *asset)
{
    QFS_LOCK_SCOPE(&asset->lock);

    if (asset->users == 0)
        g_clear_pointer(&asset->image, qfs_image_free);
}
