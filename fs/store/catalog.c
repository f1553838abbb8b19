#include "fs/store/catalog.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "fs/log.h"

enum {
    /* A folder's time can miss a change within one tick of the clock, or on a network share. */
    LISTING_LIFE_US = 400 * 1000,
    SUMMARY_LIFE_US = 600 * G_USEC_PER_SEC,
    CONTENT_LIFE_US = 30 * G_USEC_PER_SEC,
    WARM_MAX = 8,
    EXAMINATIONS_MAX = 3,
};

struct use {
    struct qfs_asset *asset;
    gint64 at;
    bool is_checked; /* against the store, since then */
};

struct qfs_catalog {
    const struct qfs_root *root;
    struct qfs_model_options options;
    bool log_problems;
    pthread_mutex_t lock;
    GHashTable *listings; /* folder to struct qfs_listing */
    GHashTable *models;   /* path, with a slash after it for documents, to struct use */
    struct use warm[WARM_MAX];
};

static void use_free(void *pointer)
{
    qfs_asset_unref(((struct use *)pointer)->asset);
    g_free(pointer);
}

struct qfs_catalog *qfs_catalog_new(const struct qfs_root *root, struct qfs_model_options options,
                                    bool log_problems)
{
    struct qfs_catalog *catalog = g_new(struct qfs_catalog, 1);

    *catalog = (struct qfs_catalog){
        .root = root,
        .options = options,
        .log_problems = log_problems,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .listings = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free,
                                          (GDestroyNotify)qfs_listing_unref),
        .models = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, use_free),
    };
    return catalog;
}

void qfs_catalog_free(struct qfs_catalog *catalog)
{
    for (size_t i = 0; i < WARM_MAX; i++)
        g_clear_pointer(&catalog->warm[i].asset, qfs_asset_unref);
    g_hash_table_unref(catalog->listings);
    g_hash_table_unref(catalog->models);
    g_free(catalog);
}

static gboolean listing_is_old(void *folder, void *listing, void *unused)
{
    return g_get_monotonic_time() - ((struct qfs_listing *)listing)->read_at > LISTING_LIFE_US;
}

static struct qfs_listing *recall_listing(struct qfs_catalog *catalog, const char *folder)
{
    QFS_LOCK_SCOPE(&catalog->lock);
    struct qfs_listing *listing = g_hash_table_lookup(catalog->listings, folder);

    return listing && !listing_is_old(NULL, listing, NULL) ? qfs_listing_ref(listing) : NULL;
}

struct qfs_listing *qfs_catalog_listing(struct qfs_catalog *catalog, const char *folder,
                                        GError **error)
{
    g_autoptr(qfs_listing) known = recall_listing(catalog, folder);
    struct stat now;

    if (known && qfs_root_stat(catalog->root, folder, &now) &&
        qfs_identity_same(&now, &known->stat))
        return g_steal_pointer(&known);

    struct qfs_listing *listing = qfs_listing_read(catalog->root, folder, error);
    QFS_LOCK_SCOPE(&catalog->lock);

    if (listing)
        g_hash_table_insert(catalog->listings, g_strdup(folder), qfs_listing_ref(listing));
    return listing;
}

/* Ends a warm use. This takes the asset's lock, so the catalog's must not be held. */
static void cool(struct qfs_asset *asset)
{
    if (asset) {
        qfs_asset_trim(asset);
        qfs_asset_unref(asset);
    }
}

/* Only one large model is kept, with its documents. */
static bool must_replace(const struct qfs_asset *asset, const struct qfs_asset *warm)
{
    return warm == asset || (warm && warm->summary.is_large && asset->summary.is_large &&
                             warm->request.documents == asset->request.documents);
}

void qfs_catalog_keep_warm(struct qfs_catalog *catalog, struct qfs_asset *asset)
{
    struct use *place = catalog->warm;
    struct qfs_asset *displaced = NULL;

    pthread_mutex_lock(&catalog->lock);
    for (size_t i = 1; i < WARM_MAX && !must_replace(asset, place->asset); i++) {
        if (must_replace(asset, catalog->warm[i].asset) || catalog->warm[i].at < place->at)
            place = &catalog->warm[i];
    }
    if (place->asset != asset) {
        displaced = place->asset;
        place->asset = qfs_asset_ref(asset);
    }
    place->at = g_get_monotonic_time();
    pthread_mutex_unlock(&catalog->lock);
    cool(displaced);
}

/* The asset on record for a file, which is a new one if that is `stale` or there is none. */
static struct qfs_asset *recall_model(struct qfs_catalog *catalog, const char *folder,
                                      const char *file, bool documents,
                                      const struct qfs_asset *stale)
{
    QFS_LOCK_SCOPE(&catalog->lock);
    g_autofree char *path = g_strconcat(folder, "/", file, documents ? "/" : "", NULL);
    struct use *use = g_hash_table_lookup(catalog->models, path);

    if (!use || use->asset == stale) {
        use = g_new(struct use, 1);
        use->asset = qfs_asset_new_model(catalog->root, folder, file,
                                         (struct qfs_content_request){catalog->options, documents});
        g_hash_table_insert(catalog->models, g_steal_pointer(&path), use);
    }
    use->at = g_get_monotonic_time();
    use->is_checked = false;
    return qfs_asset_ref(use->asset);
}

/* Returns true if it had not been examined before. */
static bool examine(struct qfs_catalog *catalog, struct qfs_asset *asset,
                    const struct qfs_asset *stale)
{
    if (!qfs_asset_examine(asset))
        return false;
    if (asset->kind == QFS_ASSET_MODEL)
        qfs_catalog_keep_warm(catalog, asset);
    if (catalog->log_problems && asset->problem && qfs_sources_first_present(asset->sources) &&
        !(stale && stale->retry_at && g_str_equal(stale->problem, asset->problem)))
        qfs_log("%s", asset->problem);
    if (catalog->log_problems && asset->request.documents && asset->summary.notes)
        qfs_log("%s: %s", qfs_sources_first_present(asset->sources)->path, asset->summary.notes);
    return true;
}

static struct qfs_asset *current_model(struct qfs_catalog *catalog, const char *folder,
                                       const char *file, bool documents)
{
    g_autoptr(qfs_asset) stale = NULL;

    for (unsigned tries = 1;; tries++) {
        struct qfs_asset *asset = recall_model(catalog, folder, file, documents, stale);

        /*
         * One that was replaced while it was being examined has failed, and is worth another try.
         */
        if ((examine(catalog, asset, stale) && !asset->retry_at) || tries == EXAMINATIONS_MAX ||
            qfs_asset_is_current(asset))
            return asset;
        g_clear_pointer(&stale, qfs_asset_unref);
        stale = asset;
    }
}

struct qfs_asset *qfs_catalog_model(struct qfs_catalog *catalog, const char *folder,
                                    const char *file)
{
    return current_model(catalog, folder, file, false);
}

struct qfs_asset *qfs_catalog_documents(struct qfs_catalog *catalog, const char *folder,
                                        const char *file)
{
    return current_model(catalog, folder, file, true);
}

static gboolean summary_is_old(void *path, void *use, void *unused)
{
    return g_get_monotonic_time() - ((struct use *)use)->at > SUMMARY_LIFE_US;
}

/* The paths of the models that have fallen idle since the call before. */
static GPtrArray *newly_idle(struct qfs_catalog *catalog)
{
    QFS_LOCK_SCOPE(&catalog->lock);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    gint64 now = g_get_monotonic_time();
    GHashTableIter models;

    g_hash_table_iter_init(&models, catalog->models);
    for (void *path, *value; g_hash_table_iter_next(&models, &path, &value);) {
        struct use *use = value;

        if (!use->is_checked && now - use->at > CONTENT_LIFE_US) {
            use->is_checked = true;
            g_ptr_array_add(paths, g_strdup(path));
        }
    }
    return paths;
}

static void forget_deleted(struct qfs_catalog *catalog)
{
    g_autoptr(GPtrArray) paths = newly_idle(catalog);

    for (guint i = 0; i < paths->len; i++) {
        if (qfs_root_stat(catalog->root, paths->pdata[i], &(struct stat){0}))
            continue;

        QFS_LOCK_SCOPE(&catalog->lock);

        g_hash_table_remove(catalog->models, paths->pdata[i]);
    }
}

void qfs_catalog_sweep(struct qfs_catalog *catalog)
{
    struct qfs_asset *cooled[WARM_MAX] = {0};

    pthread_mutex_lock(&catalog->lock);
    g_hash_table_foreach_remove(catalog->listings, listing_is_old, NULL);
    g_hash_table_foreach_remove(catalog->models, summary_is_old, NULL);
    for (size_t i = 0; i < WARM_MAX; i++) {
        if (g_get_monotonic_time() - catalog->warm[i].at > CONTENT_LIFE_US)
            cooled[i] = g_steal_pointer(&catalog->warm[i].asset);
    }
    pthread_mutex_unlock(&catalog->lock);
    for (size_t i = 0; i < WARM_MAX; i++)
        cool(cooled[i]);
    forget_deleted(catalog);
}
