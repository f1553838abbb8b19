#include "fs/store/items.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "fs/read/team.h"

#include <string.h>

enum {
    FAMILIES_PER_THREAD = 4,
    SURVEY_THREADS_MAX = 8,
};

/* Threads share out a folder's families, as looking at one is mostly parsing or waiting. */
struct survey {
    struct qfs_catalog *catalog;
    const char *folder;
    GHashTable *indexed; /* the names of the shards that an index stands for */
    pthread_mutex_t lock;
    GList *families; /* those left */
    GArray *items;
    GError *error; /* the first */
};

/* A model of which no file was found has no name to show its error under, so that goes here. */
static struct qfs_asset *find_model(struct survey *survey, const char *file)
{
    struct qfs_asset *asset = qfs_catalog_model(survey->catalog, survey->folder, file);
    g_autoptr(GError) failure = NULL;

    if (!qfs_sources_first_present(asset->sources) &&
        !qfs_sources_check_lookups(asset->sources, &failure) &&
        qfs_error_will_pass(failure->code)) {
        QFS_LOCK_SCOPE(&survey->lock);

        if (!survey->error)
            survey->error = g_steal_pointer(&failure);
    }
    return asset;
}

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

static void find_indexed(struct survey *survey, const struct qfs_listing *listing)
{
    for (guint i = 0; i < listing->indexes->len; i++) {
        g_autoptr(qfs_asset) index = find_model(survey, listing->indexes->pdata[i]);

        if (!index->is_stale_index)
            add_shards(survey->indexed, index);
    }
}

static bool is_indexed(GHashTable *indexed, const char *file)
{
    struct qfs_model_name name;

    if (!qfs_model_name_parse(file, &name) || name.is_index || name.kind != QFS_SAFETENSORS)
        return false;

    g_autofree char *label = qfs_model_name_label(file, &name);
    g_autofree char *stem = g_strconcat(label, "/", NULL);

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
    g_autofree char *shortest = qfs_model_name_label(file, &name);

    item->label = g_str_equal(old, shortest) ? g_strconcat(old, file + name.extension_at, NULL)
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

static void add_family(struct survey *survey, const GPtrArray *files, GArray *items)
{
    guint first = items->len;

    for (guint i = 0; i < files->len; i++) {
        if (is_indexed(survey->indexed, files->pdata[i]))
            continue;

        g_autoptr(qfs_asset) asset = find_model(survey, files->pdata[i]);
        struct qfs_model_name name;

        if (asset->kind != QFS_ASSET_FILE && qfs_sources_first_present(asset->sources) &&
            qfs_model_name_parse(asset->file, &name)) {
            struct qfs_item item = {.label = qfs_model_name_label(asset->file, &name)};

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

static void survey_all(struct survey *survey, const struct qfs_listing *listing)
{
    g_autoptr(GList) families = g_hash_table_get_values(listing->families);

    survey->families = families;
    qfs_team_run(
        MIN(g_hash_table_size(listing->families) / FAMILIES_PER_THREAD + 1, SURVEY_THREADS_MAX),
        survey_families, survey);
    g_array_sort(survey->items, compare_items);
}

static void survey_one(struct survey *survey, const GPtrArray *family, const char *label)
{
    add_family(survey, family, survey->items);
    for (guint i = survey->items->len; i-- > 0;) {
        if (strcmp(g_array_index(survey->items, struct qfs_item, i).label, label) != 0)
            g_array_remove_index(survey->items, i);
    }
}

GArray *qfs_items_find(struct qfs_catalog *catalog, const char *folder,
                       const struct qfs_listing *listing, const char *label, GError **error)
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(struct qfs_item));
    g_autofree char *family = label ? qfs_model_name_family(label) : NULL;
    const GPtrArray *files = label ? g_hash_table_lookup(listing->families, family) : NULL;

    g_array_set_clear_func(items, item_clear);
    if (label && !files)
        return g_steal_pointer(&items);

    g_autoptr(GHashTable) indexed = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    struct survey survey = {catalog, folder, indexed, PTHREAD_MUTEX_INITIALIZER, .items = items};

    find_indexed(&survey, listing);
    if (label)
        survey_one(&survey, files, label);
    else
        survey_all(&survey, listing);
    if (!survey.error)
        return g_steal_pointer(&items);
    g_propagate_error(error, survey.error);
    return NULL;
}
