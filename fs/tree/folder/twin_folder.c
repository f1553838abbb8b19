#include "fs/tree/folder/twin_folder.h"

#include "codec/base/text.h"
#include "codec/model/folder/belonging.h"
#include "codec/model/quantization/quantization.h"
#include "fs/catalog/replacement.h"
#include "fs/tree/folder/hub_cache.h"
#include "fs/tree/folder/model_files.h"

#include <string.h>

struct twin {
    struct qfs_entry_list *list;
    const char *folder; /* in the store */
    /*
     * Stored files whose fate depends on the models. They are looked at first, so one that changes
     * meanwhile cannot pass for what it was: its entry would not open.
     */
    GPtrArray *undecided;
    const struct qfs_snapshot *snapshot;
    const GArray *models;
    GHashTable *weights; /* the names, for loaders, of the weights that are there so far */
    unsigned replaced;
    bool has_documents;
    bool cleans; /* settings that announce a quantization would now be false */
};

static const struct qfs_found_model *model_at(const struct twin *twin, guint index)
{
    return &g_array_index(twin->models, struct qfs_found_model, index);
}

static bool is_sound_replacement(const struct qfs_found_model *model)
{
    return !model->version->problem && qfs_replacement_applies(model->version);
}

static bool add_stored(struct twin *twin, const char *name, GError **error)
{
    struct qfs_entry_list *list = twin->list;
    g_autoptr(qfs_entry) entry = NULL;

    if (!qfs_entry_of_stored(list, twin->folder, name, &entry, error))
        return false;
    if (!entry || qfs_hub_cache_note_is_false(list->store->catalog, twin->folder, name))
        return true;
    if (entry->kind == QFS_ENTRY_FILE && qfs_belonging_may_change(name))
        g_ptr_array_add(twin->undecided, g_steal_pointer(&entry));
    else if (entry->kind == QFS_ENTRY_DIRECTORY && list->directory->kind == QFS_ENTRY_TWIN)
        qfs_entry_list_add(list, qfs_entry_of_twin(list, name, entry));
    else
        qfs_entry_list_add(list, g_steal_pointer(&entry));
    return true;
}

static void add_plain_models(struct twin *twin)
{
    g_autoptr(GHashTable) files = g_hash_table_new(qfs_text_hash, g_str_equal);

    for (guint i = 0; i < twin->models->len; i++) {
        const struct qfs_found_model *model = model_at(twin, i);
        const GPtrArray *sources = model->version->sources->files;

        if (qfs_replacement_applies(model->version)) {
            twin->replaced++;
            continue;
        }
        g_hash_table_add(twin->weights, qfs_replacement_name(model));
        for (guint k = 0; k < sources->len; k++) {
            const struct qfs_source *source = sources->pdata[k];

            if (source->stat.st_mode &&
                qfs_model_name_parse(source->name, &(struct qfs_model_name){0}))
                g_hash_table_add(files, (void *)source->name);
        }
    }
    for (guint i = 0; i < twin->undecided->len; i++) {
        struct qfs_entry *entry = twin->undecided->pdata[i];

        if (g_hash_table_contains(files, entry->name))
            qfs_entry_list_add(twin->list, qfs_entry_ref(entry));
    }
}

/* Gives a model the names that its loaders expect, unless another has them. */
static bool add_for_loaders(struct twin *twin, const struct qfs_found_model *model,
                            const struct qfs_snapshot *snapshot, GError **error)
{
    const char *name = qfs_summary_view(&model->version->summary, 0)->name;

    if (!g_hash_table_add(twin->weights, g_strdup(name)))
        return true;
    twin->has_documents = true;

    g_autoptr(qfs_document_set) documents =
        qfs_catalog_documents(twin->list->store->catalog, model->version, snapshot, error);

    return documents && qfs_model_files_add(
                            twin->list, &(struct qfs_loadable){model, documents, ".", true}, error);
}

static void add_under_own_name(struct qfs_entry_list *list, const struct qfs_found_model *model)
{
    g_autofree char *name = qfs_replacement_name(model);

    if (!qfs_replacement_is_at_home(model))
        qfs_model_files_add_view(list, model, name);
}

/*
 * Loaders may take every *.safetensors of a checkpoint, so there the other models are listed only
 * as their folders. In a collection each is a file, and has a folder if that has more to offer.
 */
static bool add_replacements(struct twin *twin, GError **error)
{
    const struct qfs_found_model *chosen = qfs_replacement_default(twin->snapshot, twin->models);
    bool is_collection = !chosen && !qfs_snapshot_has_config(twin->snapshot);

    if (chosen && !add_for_loaders(twin, chosen, twin->snapshot, error))
        return false;
    for (guint i = 0; i < twin->models->len; i++) {
        const struct qfs_found_model *model = model_at(twin, i);
        const struct qfs_summary *summary = &model->version->summary;

        if (model->version->problem)
            qfs_model_files_add_beside(twin->list, twin->snapshot, model, 0);
        if (!is_sound_replacement(model))
            continue;

        guint placed = g_hash_table_size(twin->weights);

        if (qfs_replacement_is_at_home(model) &&
            !add_for_loaders(twin, model, twin->snapshot, error))
            return false;
        if (is_collection || twin->list->only)
            add_under_own_name(twin->list, model);

        bool is_placed = model == chosen || g_hash_table_size(twin->weights) > placed;
        bool has_more = !is_collection || summary->has_config || summary->is_unloadable;
        bool is_listed = is_placed ? model == chosen && twin->replaced > 1 : has_more;

        qfs_model_files_add_beside(twin->list, twin->snapshot, model,
                                   is_listed ? QFS_BESIDE_FOLDER : 0);
        twin->cleans = true;
    }
    return true;
}

static bool add_default_below(struct twin *twin, GError **error)
{
    g_auto(qfs_model_below) below = {0};

    if (g_hash_table_size(twin->weights) > 0)
        return true;
    if (!qfs_replacement_default_below(twin->list->store->catalog, twin->snapshot, &below,
                                       &twin->list->is_outdated, error))
        return false;
    twin->cleans |= below.model != NULL;
    return !below.model || add_for_loaders(twin, below.model, below.snapshot, error);
}

/* X.safetensors.index.fp16.json lists the shards of X.fp16, which stay only if they are plain. */
static bool is_stale_variant_index(const struct twin *twin, const char *name)
{
    g_autofree char *rest = qfs_text_strip_suffix(name, (const char *const[]){".json", NULL});
    g_auto(GStrv) halves = g_strsplit(rest ? rest : "", ".safetensors.index.", 2);

    if (!twin->replaced || g_strv_length(halves) != 2)
        return false;

    g_autofree char *weights = g_strconcat(halves[0], ".", halves[1], ".safetensors", NULL);

    return !g_hash_table_contains(twin->weights, weights);
}

/* What is named like a model and is not known to be plain may be quantized, or a stale index. */
static bool add_rest(struct twin *twin, GError **error)
{
    for (guint i = 0; i < twin->undecided->len; i++) {
        struct qfs_entry *entry = twin->undecided->pdata[i];
        const char *name = entry->name;
        bool is_model = qfs_model_name_parse(name, &(struct qfs_model_name){0});

        if (!qfs_entry_list_wants(twin->list, name) || is_stale_variant_index(twin, name) ||
            (is_model && (twin->replaced || !qfs_snapshot_has(twin->snapshot, name))) ||
            (twin->cleans && qfs_quantization_owns_file(name)))
            continue;
        if (!twin->cleans)
            qfs_entry_list_add(twin->list, qfs_entry_ref(entry));
        else if (!qfs_model_files_add_cleaned(twin->list, twin->snapshot, name, entry, error))
            return false;
    }
    return true;
}

/* Finds a name that one model answers for, so that a look-up need not read a whole collection. */
static bool try_one_model(struct twin *twin, GError **error)
{
    struct qfs_entry_list *list = twin->list;
    g_autofree char *beside = qfs_model_files_label(list->store, list->only);
    g_autofree char *own =
        qfs_text_strip_suffix(list->only, (const char *const[]){".safetensors", NULL});
    const char *label = beside && !qfs_snapshot_has(twin->snapshot, list->only) ? beside : own;
    g_autoptr(GArray) models =
        label ? qfs_folder_scan_with_plain(list->store->catalog, twin->snapshot, label,
                                           &list->is_outdated, error)
              : NULL;

    if (!models)
        return !label;

    struct twin one = *twin;

    one.models = models;
    add_plain_models(&one);
    for (guint i = 0; i < models->len; i++) {
        const struct qfs_found_model *model = model_at(&one, i);

        if (qfs_replacement_applies(model->version))
            qfs_model_files_add_beside(list, twin->snapshot, model, 0);
        if (is_sound_replacement(model) && models->len == 1 &&
            !qfs_snapshot_has_config(twin->snapshot))
            add_under_own_name(list, model);
    }
    return true;
}

/* A large collection may have a side file for each model, which must not cost a scan each. */
static bool try_memo(struct twin *twin, bool *is_settled, GError **error)
{
    enum qfs_twin_effect effect = twin->snapshot->twin_effect;
    const char *name = twin->list->only;
    struct qfs_model_name parsed;

    if (qfs_model_name_parse(name, &parsed)) {
        /* Only a file that loaders read can be a plain model. */
        *is_settled = effect == QFS_TWIN_CLEANS && !parsed.type->is_loadable;
        return true;
    }
    *is_settled = effect != QFS_TWIN_UNKNOWN && !strstr(name, ".safetensors");
    twin->cleans = *is_settled && effect == QFS_TWIN_CLEANS;
    return !*is_settled || add_rest(twin, error);
}

static bool is_found(const struct qfs_entry_list *list)
{
    return list->only && list->entries->len > 0;
}

bool qfs_twin_folder_gather(struct qfs_entry_list *list, GError **error)
{
    const struct qfs_entry *directory = list->directory;
    g_autoptr(GPtrArray) undecided =
        g_ptr_array_new_with_free_func((GDestroyNotify)qfs_entry_unref);
    g_autoptr(GHashTable) weights = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    struct twin twin = {
        list, directory->kind == QFS_ENTRY_TWIN ? directory->model_folder : directory->path,
        undecided, .weights = weights};

    if (list->only && !add_stored(&twin, list->only, error))
        return false;
    if (is_found(list))
        return true;

    g_autoptr(qfs_snapshot) snapshot = qfs_entry_list_snapshot(list, twin.folder, error);
    bool is_settled = false;

    twin.snapshot = snapshot;
    if (!snapshot || (list->only && !try_one_model(&twin, error)) ||
        (list->only && !is_found(list) && !try_memo(&twin, &is_settled, error)))
        return false;
    if (is_settled || is_found(list))
        return true;
    for (guint i = 0; !list->only && i < snapshot->names->len; i++) {
        if (!add_stored(&twin, snapshot->names->pdata[i], error))
            return false;
    }

    g_autoptr(GArray) models =
        qfs_folder_scan_with_plain(list->store->catalog, snapshot, NULL, &list->is_outdated, error);

    twin.models = models;
    if (!models)
        return false;
    add_plain_models(&twin);
    if (!add_replacements(&twin, error) || !add_default_below(&twin, error))
        return false;
    if (!twin.has_documents && !list->is_outdated)
        snapshot->twin_effect = twin.cleans ? QFS_TWIN_CLEANS : QFS_TWIN_KEEPS;
    return add_rest(&twin, error);
}
