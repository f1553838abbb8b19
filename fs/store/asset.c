#include "fs/store/asset.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "codec/model/parts.h"
#include "fs/supervisor/quarantine.h"

enum {
    /* Together, about five seconds. */
    HELD_TRIES = 10,
    HELD_PAUSE_STEP_US = 100 * 1000,
};

struct qfs_asset *qfs_asset_new_held(struct qfs_sources *sources, const char *file,
                                     struct qfs_content_request request, unsigned users)
{
    struct qfs_asset *asset = qfs_asset_ref(g_new0(struct qfs_asset, 1));

    asset->sources = sources;
    asset->file = g_strdup(file);
    asset->request = request;
    asset->users = users;
    sources->is_held = users > 0;
    pthread_mutex_init(&asset->lock, NULL);
    return asset;
}

struct qfs_asset *qfs_asset_new_model(const struct qfs_root *root, const char *folder,
                                      const char *file, struct qfs_content_request request)
{
    return qfs_asset_new_held(qfs_sources_new(root, folder), file, request, 0);
}

struct qfs_asset *qfs_asset_new_file(const struct qfs_root *root, const char *folder,
                                     const char *file, const struct stat *stat)
{
    struct qfs_asset *asset =
        qfs_asset_new_model(root, folder, file, (struct qfs_content_request){0});

    asset->kind = QFS_ASSET_FILE;
    qfs_sources_add(asset->sources, file, stat, -1);
    return asset;
}

struct qfs_asset *qfs_asset_ref(struct qfs_asset *asset)
{
    asset->references++;
    return asset;
}

void qfs_asset_unref(struct qfs_asset *asset)
{
    if (--asset->references > 0)
        return;
    g_clear_pointer(&asset->content, qfs_content_free);
    qfs_sources_free(asset->sources);
    pthread_mutex_destroy(&asset->lock);
    g_free(asset->file);
    qfs_summary_clear(&asset->summary);
    g_free(asset->problem);
    g_free(asset);
}

/* What was read counts only if nothing was being written meanwhile. */
static bool load(struct qfs_asset *asset, struct qfs_summary *summary, GError **error)
{
    qfs_sources_find(asset->sources, asset->file);
    if (!qfs_quarantine_begin_parse(asset->sources->files->pdata[0], error))
        return false;

    bool loaded = qfs_content_load(asset->sources, asset->file, asset->request, &asset->content,
                                   summary, error) &&
                  qfs_sources_verify(asset->sources, error);

    qfs_quarantine_end_parse();
    if (!loaded)
        g_clear_pointer(&asset->content, qfs_content_free);
    return loaded;
}

static void set_broken(struct qfs_asset *asset, const GError *error)
{
    asset->kind = QFS_ASSET_BROKEN;
    asset->problem = qfs_text_printable(error->message);
    if (error->code != QFS_EINVALID && error->code != EACCES)
        asset->retry_at = g_get_monotonic_time() + G_USEC_PER_SEC / 2;
}

bool qfs_asset_examine(struct qfs_asset *asset)
{
    QFS_LOCK_SCOPE(&asset->lock);

    if (asset->kind != QFS_ASSET_UNREAD)
        return false;

    g_autoptr(GError) error = NULL;
    bool loaded = load(asset, &asset->summary, &error);

    if (asset->users == 0)
        qfs_sources_suspend(asset->sources);
    asset->is_stale_index = !loaded && error->code == QFS_ELEFT_OVER;
    if (loaded || asset->is_stale_index)
        asset->kind = asset->content ? QFS_ASSET_MODEL : QFS_ASSET_FILE;
    else
        set_broken(asset, error);
    return true;
}

/* The files cannot be opened afresh, so a failure that may pass is worth waiting for. */
static void examine_patiently(struct qfs_asset *asset)
{
    qfs_asset_examine(asset);
    for (gulong tries = 1;
         tries < HELD_TRIES && asset->retry_at && qfs_sources_verify(asset->sources, NULL);
         tries++) {
        g_usleep(tries * HELD_PAUSE_STEP_US);
        g_clear_pointer(&asset->problem, g_free);
        qfs_summary_clear(&asset->summary);
        asset->retry_at = 0;
        asset->kind = QFS_ASSET_UNREAD;
        qfs_asset_examine(asset);
    }
}

void qfs_asset_expect(struct qfs_asset *asset, enum qfs_asset_kind kind, unsigned member,
                      uint64_t size)
{
    const struct qfs_summary *summary = &asset->summary;
    g_autoptr(GError) error = NULL;

    if (kind == QFS_ASSET_FILE) {
        asset->kind = kind;
        return;
    }
    examine_patiently(asset);
    if (asset->problem || (asset->content && member < summary->members->len &&
                           g_array_index(summary->members, struct qfs_member, member).size == size))
        return;
    qfs_source_fail_rewritten(asset->sources->files->pdata[0], &error);
    set_broken(asset, error);
}

bool qfs_asset_is_current(const struct qfs_asset *asset)
{
    if (asset->kind == QFS_ASSET_MODEL && qfs_quarantine_holds(asset->sources->files->pdata[0]))
        return false;
    if (asset->retry_at && g_get_monotonic_time() >= asset->retry_at)
        return false;
    return qfs_sources_are_current(asset->sources);
}

static bool reload(struct qfs_asset *asset, GError **error)
{
    struct qfs_summary again = {0};

    asset->sources->is_held = true;

    bool loaded = load(asset, &again, error);
    bool agrees = loaded && qfs_summary_agrees(&asset->summary, &again);

    qfs_summary_clear(&again);
    if (agrees)
        return true;
    g_clear_pointer(&asset->content, qfs_content_free);
    if (!qfs_sources_are_current(asset->sources)) {
        g_clear_error(error);
        return qfs_fail_as(error, ESTALE, "%s: it changed while being opened", asset->file);
    }
    return loaded && qfs_source_fail_rewritten(qfs_sources_first_present(asset->sources), error);
}

bool qfs_asset_open(struct qfs_asset *asset, GError **error)
{
    QFS_LOCK_SCOPE(&asset->lock);

    if (asset->problem)
        return qfs_fail_as(error, ESTALE, "%s", asset->problem);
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
