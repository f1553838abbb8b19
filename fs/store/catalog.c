#include "fs/store/catalog.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "fs/log.h"
#include "fs/read/team.h"

#include <string.h>

enum {
    /* A folder's time can miss a change within one tick of the clock, or on a network share. */
    LISTING_LIFE_US = 400 * 1000,
    SUMMARY_LIFE_US = 600 * G_USEC_PER_SEC,
    CONTENT_LIFE_US = 30 * G_USEC_PER_SEC,
    WARM_MAX = 8,
    EXAMINATIONS_MAX = 3,
    FAMILIES_PER_THREAD = 4,
    SURVEY_THREADS_MAX = 8,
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

static bool has_files(const struct qfs_asset *asset)
{
    return qfs_sources_first_present(asset->sources) != NULL;
}

/* Returns true if it had not been examined before. */
static bool examine(struct qfs_catalog *catalog, struct qfs_asset *asset)
{
    if (!qfs_asset_examine(asset))
        return false;
    if (asset->kind == QFS_ASSET_MODEL)
        qfs_catalog_keep_warm(catalog, asset);
    if (catalog->log_problems && asset->problem && has_files(asset))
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

        /* One that was replaced while it was being examined has failed, and is worth another try.
         */
        if ((examine(catalog, asset) && !asset->retry_at) || tries == EXAMINATIONS_MAX ||
            qfs_asset_is_current(asset))
            return asset;
        g_clear_pointer(&stale, qfs_asset_unref);
        stale = asset;
    }
}

struct qfs_asset *qfs_catalog_documents(struct qfs_catalog *catalog, const struct qfs_asset *model)
{
    return current_model(catalog, model->sources->folder, model->file, true);
}

/* The threads that look at a folder share out its families, as that is mostly parsing or waiting.
 */
struct survey {
    struct qfs_catalog *catalog;
    const char *folder;
    GHashTable *indexed; /* the names of the shards that an index stands for */
    pthread_mutex_t lock;
    GList *families; /* those left */
    GArray *items;
};

/*
 * An index that cannot be read still stands for the numbered files that are named as it is. They
 * are entered by their stem and a slash, which no file's name has.
 */
static void add_shards(GHashTable *indexed, const struct qfs_asset *index)
{
    const GPtrArray *files = index->sources->files;

    for (guint i = 1; i < files->len; i++)
        g_hash_table_add(indexed, g_strdup(((const struct qfs_source *)files->pdata[i])->name));
    for (const char *dot = index->file; files->len == 1 && (dot = strchr(dot, '.')); dot++)
        g_hash_table_add(indexed, g_strdup_printf("%.*s/", (int)(dot - index->file), index->file));
}

static GHashTable *find_indexed(struct qfs_catalog *catalog, const char *folder,
                                const struct qfs_listing *listing)
{
    GHashTable *indexed = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < listing->indexes->len; i++) {
        g_autoptr(qfs_asset) index =
            current_model(catalog, folder, listing->indexes->pdata[i], false);

        if (!index->is_stale_index)
            add_shards(indexed, index);
    }
    return indexed;
}

static bool is_indexed(GHashTable *indexed, const char *file)
{
    struct qfs_model_name name;

    if (!qfs_model_name_parse(file, &name) || name.is_index || name.kind != QFS_SAFETENSORS)
        return false;

    g_autofree char *stem = g_strdup_printf("%.*s/", (int)name.stem_length, file);

    return g_hash_table_contains(indexed, file) ||
           (name.parts && g_hash_table_contains(indexed, stem));
}

/* Takes a label one step towards its file's whole name: first the extension, then the part. */
static bool lengthen_label(struct qfs_item *item)
{
    const char *file = item->asset->file;
    struct qfs_model_name name;

    if (strcmp(item->label, file) == 0 || !qfs_model_name_parse(file, &name))
        return false;

    g_autofree char *old = item->label;

    item->label = strlen(old) == name.stem_length ? g_strconcat(old, file + name.extension_at, NULL)
                                                  : g_strdup(file);
    return true;
}

static void make_labels_distinct(struct qfs_item *items, guint count)
{
    for (bool changed = count > 1; changed;) {
        g_autoptr(GHashTable) seen =
            g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
        g_autoptr(GHashTable) shared =
            g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);

        for (guint i = 0; i < count; i++)
            g_hash_table_add(g_hash_table_contains(seen, items[i].label) ? shared : seen,
                             g_strdup(items[i].label));
        changed = false;
        for (guint i = 0; i < count; i++)
            changed |= g_hash_table_contains(shared, items[i].label) && lengthen_label(&items[i]);
    }
}

static void add_family(const struct survey *survey, const GPtrArray *files, GArray *items)
{
    guint first = items->len;

    for (guint i = 0; i < files->len; i++) {
        if (is_indexed(survey->indexed, files->pdata[i]))
            continue;

        g_autoptr(qfs_asset) asset =
            current_model(survey->catalog, survey->folder, files->pdata[i], false);
        struct qfs_model_name name;

        if (asset->kind != QFS_ASSET_FILE && has_files(asset) &&
            qfs_model_name_parse(asset->file, &name)) {
            struct qfs_item item = {.label = g_strndup(asset->file, name.stem_length)};

            item.asset = g_steal_pointer(&asset);
            g_array_append_val(items, item);
        }
    }
    if (items->len > first)
        make_labels_distinct(&g_array_index(items, struct qfs_item, first), items->len - first);
}

static void item_clear(void *pointer)
{
    struct qfs_item *item = pointer;

    qfs_asset_unref(item->asset);
    g_free(item->label);
}

static int compare_items(const void *a, const void *b)
{
    return strverscmp(((const struct qfs_item *)a)->label, ((const struct qfs_item *)b)->label);
}

/* Hands in the items `found` so far, and gives the next family, or NULL. */
static const GPtrArray *next_family(struct survey *survey, GArray *found)
{
    QFS_LOCK_SCOPE(&survey->lock);
    const GList *family = survey->families;

    g_array_append_vals(survey->items, found->data, found->len);
    g_array_set_size(found, 0);
    survey->families = g_list_next(family);
    return family ? family->data : NULL;
}

static void *survey_families(void *context)
{
    struct survey *survey = context;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct qfs_item));

    for (const GPtrArray *files; (files = next_family(survey, found));)
        add_family(survey, files, found);
    return NULL;
}

GArray *qfs_catalog_items(struct qfs_catalog *catalog, const char *folder,
                          const struct qfs_listing *listing, const char *label)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(struct qfs_item));
    g_autofree char *family = label ? qfs_model_name_family(label) : NULL;
    const GPtrArray *files = label ? g_hash_table_lookup(listing->families, family) : NULL;

    g_array_set_clear_func(items, item_clear);
    if (label && !files)
        return items;

    g_autoptr(GHashTable) indexed = find_indexed(catalog, folder, listing);
    struct survey survey = {catalog, folder, indexed, PTHREAD_MUTEX_INITIALIZER, .items = items};

    if (label) {
        add_family(&survey, files, items);
        for (guint i = items->len; i-- > 0;) {
            if (strcmp(g_array_index(items, struct qfs_item, i).label, label) != 0)
                g_array_remove_index(items, i);
        }
        return items;
    }

    g_autoptr(GList) families = g_hash_table_get_values(listing->families);

    survey.families = families;
    qfs_team_run(
        MIN(g_hash_table_size(listing->families) / FAMILIES_PER_THREAD + 1, SURVEY_THREADS_MAX),
        survey_families, &survey);
    g_array_sort(items, compare_items);
    return items;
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
