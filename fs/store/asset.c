#include "fs/store/asset.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "codec/model/parts.h"

struct qfs_asset *qfs_asset_new_model(int root, const char *folder, const char *file,
                                      struct qfs_content_request request)
{
    struct qfs_asset *asset = g_atomic_rc_box_new0(struct qfs_asset);

    asset->sources = qfs_sources_new(root, folder);
    asset->file = g_strdup(file);
    asset->request = request;
    pthread_mutex_init(&asset->lock, NULL);
    return asset;
}

struct qfs_asset *qfs_asset_new_file(int root, const char *folder, const char *file,
                                     const struct stat *stat)
{
    struct qfs_asset *asset =
        qfs_asset_new_model(root, folder, file, (struct qfs_content_request){0});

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

    g_clear_pointer(&asset->content, qfs_content_free);
    qfs_sources_free(asset->sources);
    pthread_mutex_destroy(&asset->lock);
    g_free(asset->file);
    qfs_summary_clear(&asset->summary);
    g_free(asset->problem);
}

void qfs_asset_unref(struct qfs_asset *asset)
{
    g_atomic_rc_box_release_full(asset, asset_clear);
}

bool qfs_asset_examine(struct qfs_asset *asset)
{
    QFS_LOCK_SCOPE(&asset->lock);

    if (asset->kind != QFS_ASSET_UNREAD)
        return false;

    g_autoptr(GError) error = NULL;
    bool loaded = qfs_content_load(asset->sources, asset->file, asset->request, &asset->content,
                                   &asset->summary, &error);

    qfs_sources_suspend(asset->sources);
    asset->is_stale_index = !loaded && error->code == QFS_ESTALE_INDEX;
    if (loaded || asset->is_stale_index) {
        asset->kind = asset->content ? QFS_ASSET_MODEL : QFS_ASSET_FILE;
        return true;
    }
    asset->kind = QFS_ASSET_BROKEN;
    asset->problem = qfs_text_printable(error->message);
    if (error->code != QFS_EINVALID && error->code != EACCES)
        asset->retry_at = g_get_monotonic_time() + G_USEC_PER_SEC / 2;
    return true;
}

bool qfs_asset_is_current(const struct qfs_asset *asset)
{
    if (asset->retry_at && g_get_monotonic_time() >= asset->retry_at)
        return false;
    return qfs_sources_are_current(asset->sources);
}

static bool reload(struct qfs_asset *asset, GError **error)
{
    struct qfs_summary again = {0};
    bool loaded = qfs_content_load(asset->sources, asset->file, asset->request, &asset->content,
                                   &again, error);
    bool agrees = qfs_summary_agrees(&asset->summary, &again);

    qfs_summary_clear(&again);
    if (agrees)
        return true;
    g_clear_pointer(&asset->content, qfs_content_free);
    return loaded && qfs_source_fail_rewritten(qfs_sources_first_present(asset->sources), error);
}

bool qfs_asset_open(struct qfs_asset *asset, GError **error)
{
    QFS_LOCK_SCOPE(&asset->lock);

    if (asset->users == 0 && !qfs_sources_resume(asset->sources, error))
        return false;
    if (asset->kind == QFS_ASSET_MODEL && !asset->content && !reload(asset, error)) {
        qfs_sources_suspend(asset->sources);
        return false;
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
        g_clear_pointer(&asset->content, qfs_content_free);
}
