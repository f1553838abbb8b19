#include "fs/catalog/folder_scan.h"

#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "codec/model/files/blob.h"

#include <string.h>

enum {
    /* Threads share out a folder's families, as looking at one is mostly parsing or waiting. */
    FAMILIES_PER_THREAD = 4,
    THREADS_MAX = 8,
};

struct scan {
    struct qfs_catalog *catalog;
    const struct qfs_snapshot *snapshot;
    enum qfs_check check;
    bool takes_plain;
    GHashTable *indexed; /* the names of the shards that an index stands for */
    GPtrArray *families; /* each an array of names, as in a snapshot */
    _Atomic bool is_outdated;

    pthread_mutex_t lock;
    GArray *models;
};

/* A model of which no file was found has no name to show its error under, so that is a failure. */
static struct qfs_version *find_version(struct scan *scan, const char *file, enum qfs_check check,
                                        GError **error)
{
    g_autoptr(qfs_version) version =
        qfs_catalog_version(scan->catalog, scan->snapshot, file, check);
    g_autoptr(GError) failure = NULL;

    if (version->is_stale)
        scan->is_outdated = true;
    if (qfs_sources_first_present(version->sources) ||
        qfs_sources_check_lookups(version->sources, &failure) ||
        !qfs_error_is_surely_transient(failure->code))
        return g_steal_pointer(&version);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

/*
 * An index that cannot be read still stands for the numbered files that are named as it is. They
 * are entered by their stem and a slash, which no file's name has.
 */
static void add_shards(GHashTable *indexed, const struct qfs_version *index)
{
    const GPtrArray *files = index->sources->files;

    for (guint i = 1; i < files->len; i++)
        g_hash_table_add(indexed, g_strdup(((const struct qfs_source *)files->pdata[i])->name));
    for (const char *dot = index->file; files->len == 1 && (dot = strchr(dot, '.')); dot++)
        g_hash_table_add(indexed, g_strdup_printf("%.*s/", (int)(dot - index->file), index->file));
}

static bool find_indexed(struct scan *scan, GError **error)
{
    const GPtrArray *indexes = scan->snapshot->indexes;

    for (guint i = 0; i < indexes->len; i++) {
        g_autoptr(qfs_version) index =
            find_version(scan, indexes->pdata[i], QFS_CHECK_KEY_FILES, error);

        if (!index)
            return false;
        if (!index->is_left_over)
            add_shards(scan->indexed, index);
    }
    return true;
}

static bool is_indexed(GHashTable *indexed, const char *file)
{
    struct qfs_model_name name;

    if (!qfs_model_name_parse(file, &name) || name.is_index || !name.type->may_have_index)
        return false;

    g_autofree char *label = qfs_model_name_label(file, &name);
    g_autofree char *stem = g_strconcat(label, "/", NULL);

    return g_hash_table_contains(indexed, file) ||
           (name.parts && g_hash_table_contains(indexed, stem));
}

/* Takes a label one step towards its file's whole name: first the extension, then the part. */
static bool lengthen_label(struct qfs_found_model *model)
{
    const char *file = model->version->file;
    struct qfs_model_name name;

    if (strcmp(model->label, file) == 0 || !qfs_model_name_parse(file, &name))
        return false;

    g_autofree char *old = model->label;
    g_autofree char *shortest = qfs_model_name_label(file, &name);

    model->label = g_str_equal(old, shortest) ? g_strconcat(old, file + name.extension_at, NULL)
                                              : g_strdup(file);
    return true;
}

static void make_labels_distinct(struct qfs_found_model *models, guint count)
{
    for (bool changed = count > 1; changed;) {
        g_autoptr(GHashTable) seen =
            g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
        g_autoptr(GHashTable) shared =
            g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);

        for (guint i = 0; i < count; i++)
            g_hash_table_add(g_hash_table_contains(seen, models[i].label) ? shared : seen,
                             g_strdup(models[i].label));
        changed = false;
        for (guint i = 0; i < count; i++)
            changed |= g_hash_table_contains(shared, models[i].label) && lengthen_label(&models[i]);
    }
}

static void found_model_clear(void *pointer)
{
    struct qfs_found_model *model = pointer;

    qfs_version_unref(model->version);
    g_free(model->label);
}

static bool scan_family(void *context, void *unused, uint64_t index, GError **error)
{
    struct scan *scan = context;
    const GPtrArray *files = scan->families->pdata[index];
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct qfs_found_model));
    g_autoptr(GArray) plain = g_array_new(FALSE, FALSE, sizeof(struct qfs_found_model));
    bool ok = true;

    for (guint i = 0; ok && i < files->len; i++) {
        if (is_indexed(scan->indexed, files->pdata[i]))
            continue;

        g_autoptr(qfs_version) version = find_version(scan, files->pdata[i], scan->check, error);
        struct qfs_model_name name;

        ok = version != NULL;
        if (ok &&
            (version->kind != QFS_VERSION_PLAIN || (scan->takes_plain && !version->is_left_over)) &&
            qfs_sources_first_present(version->sources) &&
            qfs_blob_or_model_name_parse(version->file, &name)) {
            struct qfs_found_model model = {.label = qfs_model_name_label(version->file, &name)};

            model.version = g_steal_pointer(&version);
            g_array_append_val(model.version->kind == QFS_VERSION_PLAIN ? plain : found, model);
        }
    }
    make_labels_distinct((struct qfs_found_model *)found->data, found->len);

    QFS_LOCK_SCOPE(&scan->lock);

    g_array_append_vals(scan->models, found->data, found->len);
    g_array_append_vals(scan->models, plain->data, plain->len);
    return ok;
}

static int compare_labels(const void *a, const void *b)
{
    return strverscmp(((const struct qfs_found_model *)a)->label,
                      ((const struct qfs_found_model *)b)->label);
}

/* The families in which a model with this label may be; or all for NULL. */
static GPtrArray *families_for(const struct qfs_snapshot *snapshot, const char *label)
{
    g_autofree char *name = label ? qfs_model_name_family(label) : NULL;
    void *family = label ? g_hash_table_lookup(snapshot->families, name) : NULL;
    GPtrArray *families = g_ptr_array_new();
    GHashTableIter all;

    if (family)
        g_ptr_array_add(families, family);
    for (g_hash_table_iter_init(&all, snapshot->families);
         !label && g_hash_table_iter_next(&all, NULL, &family);)
        g_ptr_array_add(families, family);
    return families;
}

static GArray *run_scan(struct scan scan, const char *label, bool *is_outdated, GError **error)
{
    g_autoptr(GArray) models = g_array_new(FALSE, FALSE, sizeof(struct qfs_found_model));
    g_autoptr(GHashTable) indexed = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) families = families_for(scan.snapshot, label);
    g_autoptr(GPtrArray) blob = g_ptr_array_new();

    /* Only a manifest tells that a blob of Ollama's is a model, so it is found by its name alone.
     */
    if (label && qfs_blob_is_name(label) && qfs_snapshot_has(scan.snapshot, label)) {
        g_ptr_array_add(blob, (char *)label);
        g_ptr_array_add(families, blob);
    }

    struct qfs_parallel_loop loop = {families->len,
                                     MIN(families->len / FAMILIES_PER_THREAD + 1, THREADS_MAX),
                                     &scan, scan_family};

    scan.indexed = indexed;
    scan.families = families;
    scan.models = models;
    pthread_mutex_init(&scan.lock, NULL);
    g_array_set_clear_func(models, found_model_clear);
    if (families->len > 0 && (!find_indexed(&scan, error) || !qfs_parallel_for(&loop, error)))
        return NULL;
    for (guint i = models->len; label && i-- > 0;) {
        if (!g_str_equal(g_array_index(models, struct qfs_found_model, i).label, label))
            g_array_remove_index(models, i);
    }
    g_array_sort(models, compare_labels);
    *is_outdated |= scan.is_outdated;
    return g_steal_pointer(&models);
}

GArray *qfs_folder_scan(struct qfs_catalog *catalog, const struct qfs_snapshot *snapshot,
                        const char *label, enum qfs_check check, bool *is_outdated, GError **error)
{
    return run_scan((struct scan){catalog, snapshot, check}, label, is_outdated, error);
}

GArray *qfs_folder_scan_with_plain(struct qfs_catalog *catalog, const struct qfs_snapshot *snapshot,
                                   const char *label, bool *is_outdated, GError **error)
{
    return run_scan((struct scan){catalog, snapshot, QFS_CHECK_ALL_FILES, true}, label, is_outdated,
                    error);
}
