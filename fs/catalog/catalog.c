#include "fs/catalog/catalog.h"

#include "codec/base/follower.h"
#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "codec/model/files/blob.h"
#include "fs/memory/budget.h"
#include "fs/output/log.h"

#include <stdatomic.h>

enum {
    /* A folder's time can miss a change within one tick of the clock, or on a network share. */
    SNAPSHOT_LIFE_US = 400 * 1000,
    SUMMARY_LIFE_US = 600 * G_USEC_PER_SEC,
    PARSE_LIFE_US = 30 * G_USEC_PER_SEC,
    /* Parsers announce only their large allocations. */
    PARSE_OVERHEAD_BYTES = 16 << 10,
};

struct use {
    struct qfs_version *version;
    gint64 at;
    uint64_t memory; /* in `parsed` */
    bool is_checked; /* in `versions`: against the store, since it fell idle */
};

struct qfs_catalog {
    const struct qfs_root *root;
    struct qfs_model_options options;
    bool log_problems;

    pthread_mutex_t lock;
    GHashTable *snapshots; /* folder to struct qfs_snapshot */
    GHashTable *versions;  /* a path, with any given projector below it, to struct use */
    GQueue parsed;         /* of struct use, the latest first */
    uint64_t parsed_bytes;
};

static struct use *use_new(struct qfs_version *version, uint64_t memory)
{
    struct use use = {qfs_version_ref(version), g_get_monotonic_time(), memory};

    return g_memdup2(&use, sizeof use);
}

static void use_free(void *pointer)
{
    qfs_version_unref(((struct use *)pointer)->version);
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
        .snapshots = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free,
                                           (GDestroyNotify)qfs_snapshot_unref),
        .versions = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, use_free),
    };
    return catalog;
}

void qfs_catalog_free(struct qfs_catalog *catalog)
{
    g_queue_clear_full(&catalog->parsed, use_free);
    g_hash_table_unref(catalog->snapshots);
    g_hash_table_unref(catalog->versions);
    g_free(catalog);
}

static gboolean snapshot_is_old(void *folder, void *snapshot, void *unused)
{
    return g_get_monotonic_time() - ((struct qfs_snapshot *)snapshot)->read_at > SNAPSHOT_LIFE_US;
}

static struct qfs_snapshot *recall_snapshot(struct qfs_catalog *catalog, const char *folder)
{
    QFS_LOCK_SCOPE(&catalog->lock);
    struct qfs_snapshot *snapshot = g_hash_table_lookup(catalog->snapshots, folder);

    return snapshot && !snapshot_is_old(NULL, snapshot, NULL) ? qfs_snapshot_ref(snapshot) : NULL;
}

struct qfs_snapshot *qfs_catalog_snapshot(struct qfs_catalog *catalog, const char *folder,
                                          GError **error)
{
    g_autoptr(qfs_snapshot) known = recall_snapshot(catalog, folder);
    struct stat now;

    if (known && qfs_root_stat(catalog->root, folder, &now) &&
        qfs_identity_same(&now, &known->stat))
        return g_steal_pointer(&known);

    struct qfs_snapshot *snapshot = qfs_snapshot_read(catalog->root, folder, error);
    QFS_LOCK_SCOPE(&catalog->lock);

    if (snapshot)
        g_hash_table_insert(catalog->snapshots, g_strdup(folder), qfs_snapshot_ref(snapshot));
    return snapshot;
}

/* The latest parse stays whatever its size, since its model is probably about to be opened. */
static struct use *take_surplus_parse(struct qfs_catalog *catalog)
{
    QFS_LOCK_SCOPE(&catalog->lock);
    struct use *oldest = g_queue_peek_tail(&catalog->parsed);

    if (!oldest || (g_get_monotonic_time() - oldest->at <= PARSE_LIFE_US &&
                    (catalog->parsed.length == 1 || catalog->parsed_bytes <= qfs_budget()->parses)))
        return NULL;
    catalog->parsed_bytes -= oldest->memory;
    return g_queue_pop_tail(&catalog->parsed);
}

/* Freeing takes a while, so the catalog's lock is not held. A busy version is kept for later. */
static bool trim_surplus(struct qfs_catalog *catalog)
{
    bool has_trimmed = false;
    GQueue busy = G_QUEUE_INIT;

    for (struct use *use; (use = take_surplus_parse(catalog)); has_trimmed = true) {
        if (qfs_version_trim(use->version))
            use_free(use);
        else
            g_queue_push_head(&busy, use);
    }

    QFS_LOCK_SCOPE(&catalog->lock);

    for (struct use *use; (use = g_queue_pop_head(&busy));) {
        g_queue_push_tail(&catalog->parsed, use);
        catalog->parsed_bytes += use->memory;
    }
    return has_trimmed;
}

static int compare_versions(const void *use, const void *version)
{
    return ((const struct use *)use)->version != version;
}

void qfs_catalog_keep_parsed(struct qfs_catalog *catalog, struct qfs_version *version)
{
    uint64_t memory = qfs_version_memory(version);

    if (memory == 0)
        return;
    pthread_mutex_lock(&catalog->lock);

    GList *earlier = g_queue_find_custom(&catalog->parsed, version, compare_versions);

    g_queue_push_head(&catalog->parsed, use_new(version, memory + PARSE_OVERHEAD_BYTES));
    catalog->parsed_bytes += memory + PARSE_OVERHEAD_BYTES;
    if (earlier) {
        catalog->parsed_bytes -= ((struct use *)earlier->data)->memory;
        use_free(earlier->data);
        g_queue_delete_link(&catalog->parsed, earlier);
    }
    pthread_mutex_unlock(&catalog->lock);
    trim_surplus(catalog);
}

/* The version on record for a file, which is a new one if that is `stale` or there is none. */
static struct qfs_version *recall_version(struct qfs_catalog *catalog, const char *folder,
                                          const char *file, const char *projector,
                                          const struct qfs_version *stale)
{
    QFS_LOCK_SCOPE(&catalog->lock);
    g_autofree char *name = g_build_filename(file, projector, NULL);
    g_autofree char *path = qfs_path_join(folder, name);
    struct use *use = g_hash_table_lookup(catalog->versions, path);

    if (!use || use->version == stale) {
        g_autoptr(qfs_version) version =
            qfs_version_new(catalog->root, folder, file, catalog->options);

        version->given = projector ? qfs_projectors_of_one(projector) : NULL;
        use = use_new(version, 0);
        g_hash_table_insert(catalog->versions, g_steal_pointer(&path), use);
    }
    use->at = g_get_monotonic_time();
    use->is_checked = false;
    return qfs_version_ref(use->version);
}

/* Only a tag of Ollama's makes one model of two blobs, which is not what the first is by itself. */
static bool joins_blobs(const struct qfs_version *version)
{
    const GPtrArray *files = version->sources->files;

    for (guint i = 1; i < files->len; i++) {
        if (qfs_blob_is_name(((const struct qfs_source *)files->pdata[i])->name))
            return true;
    }
    return false;
}

void qfs_catalog_adopt(struct qfs_catalog *catalog, struct qfs_version *version)
{
    QFS_LOCK_SCOPE(&catalog->lock);
    g_autofree char *path = qfs_path_join(version->sources->folder, version->file);
    const struct use *rival = g_hash_table_lookup(catalog->versions, path);

    if (version->summary.digest && !joins_blobs(version) &&
        (!rival || rival->version->id < version->id))
        g_hash_table_insert(catalog->versions, g_steal_pointer(&path), use_new(version, 0));
}

/* Returns true if it is fresh from the store. `stale` is what it replaces, or NULL. */
static bool examine(struct qfs_catalog *catalog, struct qfs_version *version,
                    const struct qfs_snapshot *snapshot, const struct qfs_version *stale)
{
    bool is_inherited = version->users > 0;

    if (!qfs_version_examine(version, snapshot) || is_inherited)
        return false;
    qfs_catalog_keep_parsed(catalog, version);
    /* A model that was replaced while it was being read has failed, through no fault of its own. */
    if (version->retry_at &&
        !qfs_sources_are_current(version->sources, version->sources->files, NULL))
        version->is_stale = true;
    else if (catalog->log_problems && version->problem &&
             qfs_sources_first_present(version->sources) &&
             !(stale && stale->retry_at && g_strcmp0(stale->problem, version->problem) == 0))
        qfs_log("%s", version->problem);
    return true;
}

struct qfs_version *qfs_catalog_joined(struct qfs_catalog *catalog,
                                       const struct qfs_snapshot *snapshot, const char *file,
                                       const char *projector, enum qfs_check check)
{
    g_autoptr(qfs_version) known = recall_version(catalog, snapshot->folder, file, projector, NULL);

    if (examine(catalog, known, snapshot, NULL) || qfs_version_is_current(known, snapshot, check))
        return g_steal_pointer(&known);

    struct qfs_version *version = recall_version(catalog, snapshot->folder, file, projector, known);

    examine(catalog, version, snapshot, known);
    return version;
}

struct qfs_version *qfs_catalog_version(struct qfs_catalog *catalog,
                                        const struct qfs_snapshot *snapshot, const char *file,
                                        enum qfs_check check)
{
    return qfs_catalog_joined(catalog, snapshot, file, NULL, check);
}

struct qfs_document_set *qfs_catalog_documents(struct qfs_catalog *catalog,
                                               struct qfs_version *version,
                                               const struct qfs_snapshot *snapshot, GError **error)
{
    bool is_new;
    struct qfs_document_set *set = qfs_version_documents(version, snapshot, &is_new, error);

    if (is_new)
        qfs_catalog_keep_parsed(catalog, version);
    if (is_new && catalog->log_problems && set && set->notes)
        qfs_log("%s: %s", qfs_sources_first_present(version->sources)->path, set->notes);
    if (catalog->log_problems && !set && (*error)->code != ESTALE &&
        !atomic_exchange(&version->read_failed, true))
        qfs_log("%s", (*error)->message);
    return set;
}

static gboolean summary_is_old(void *path, void *pointer, void *unused)
{
    const struct use *use = pointer;

    return g_get_monotonic_time() - use->at > SUMMARY_LIFE_US && use->version->users == 0;
}

/* The paths of the versions that have fallen idle since the call before. */
static GPtrArray *newly_idle(struct qfs_catalog *catalog)
{
    QFS_LOCK_SCOPE(&catalog->lock);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    gint64 now = g_get_monotonic_time();
    GHashTableIter versions;

    g_hash_table_iter_init(&versions, catalog->versions);
    for (void *path, *value; g_hash_table_iter_next(&versions, &path, &value);) {
        struct use *use = value;

        if (!use->is_checked && now - use->at > PARSE_LIFE_US) {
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

        g_hash_table_remove(catalog->versions, paths->pdata[i]);
    }
}

bool qfs_catalog_sweep(struct qfs_catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    g_hash_table_foreach_remove(catalog->snapshots, snapshot_is_old, NULL);

    guint forgotten = g_hash_table_foreach_remove(catalog->versions, summary_is_old, NULL);

    pthread_mutex_unlock(&catalog->lock);
    forget_deleted(catalog);
    if (catalog->root->follower)
        qfs_follower_let_go(catalog->root->follower);
    return trim_surplus(catalog) || forgotten > 0;
}
