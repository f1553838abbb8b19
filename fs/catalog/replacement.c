#include "fs/catalog/replacement.h"

#include "codec/base/text.h"
#include "codec/model/folder/belonging.h"

#include <string.h>

bool qfs_replacement_applies(const struct qfs_version *version)
{
    return version->problem || version->summary.is_quantized;
}

static bool is_gguf(const struct qfs_found_model *model)
{
    struct qfs_model_name name;

    return qfs_model_name_parse(model->version->file, &name) && !name.type->is_loadable;
}

char *qfs_replacement_name(const struct qfs_found_model *model)
{
    const char *file = model->version->file;
    struct qfs_model_name name;

    if (is_gguf(model) || !qfs_model_name_parse(file, &name))
        return g_strconcat(model->label, ".safetensors", NULL);
    if (!name.parts && !name.is_index)
        return g_strdup(file);

    g_autofree char *label = qfs_model_name_label(file, &name);

    return g_strconcat(label, ".safetensors", NULL);
}

bool qfs_replacement_is_at_home(const struct qfs_found_model *model)
{
    g_autofree char *name = qfs_replacement_name(model);

    return g_str_equal(name, qfs_summary_view(&model->version->summary, 0)->name);
}

/* As opposed to an adapter, or to weights in their maker's own layout. */
static bool names_main_weights(const char *name)
{
    return qfs_is_one_of(name, "model.safetensors|" QFS_DIFFUSERS_STEM ".safetensors");
}

static bool may_be_default(const struct qfs_snapshot *snapshot, const struct qfs_found_model *model)
{
    const struct qfs_summary *summary = &model->version->summary;
    bool has_original = qfs_snapshot_has(snapshot, "pytorch_model.bin") ||
                        qfs_snapshot_has(snapshot, "pytorch_model.bin" QFS_INDEX_SUFFIX);

    return summary->is_quantized && summary->has_config && !summary->is_unloadable &&
           names_main_weights(qfs_summary_view(summary, 0)->name) &&
           !(has_original && is_gguf(model));
}

/*
 * Quantizations of one model have as many values, and the largest is the most precise. Between
 * models, the larger is the main one, and the other a draft or a head.
 */
static bool is_better(const struct qfs_found_model *model, const struct qfs_found_model *other)
{
    const struct qfs_summary *a = &model->version->summary;
    const struct qfs_summary *b = &other->version->summary;

    if (a->values == b->values)
        return a->stored_size > b->stored_size;
    if (qfs_replacement_is_at_home(model) != qfs_replacement_is_at_home(other))
        return qfs_replacement_is_at_home(model);
    return a->values > b->values;
}

const struct qfs_found_model *qfs_replacement_default(const struct qfs_snapshot *snapshot,
                                                      const GArray *models)
{
    const struct qfs_found_model *first = (const struct qfs_found_model *)models->data;
    const struct qfs_found_model *best = NULL;
    g_autofree char *enclosed = g_strconcat("/", snapshot->folder, NULL);
    bool is_repository = qfs_snapshot_has_config(snapshot) || strstr(enclosed, "/snapshots/");

    for (guint i = 0; i < models->len; i++) {
        g_autofree char *name = qfs_replacement_name(&first[i]);

        if (!qfs_replacement_applies(first[i].version) && names_main_weights(name))
            return NULL;
        if (may_be_default(snapshot, &first[i]) && (!best || is_better(&first[i], best)))
            best = &first[i];
    }
    for (guint i = 0; best && !is_repository && i < models->len; i++) {
        const struct qfs_version *version = first[i].version;

        if (!version->problem && !version->summary.is_unloadable &&
            version->summary.values != best->version->summary.values)
            return NULL;
    }
    return best;
}

void qfs_model_below_clear(struct qfs_model_below *below)
{
    g_clear_pointer(&below->models, g_array_unref);
    g_clear_pointer(&below->snapshot, qfs_snapshot_unref);
}

static bool look_below(struct qfs_catalog *catalog, const char *folder,
                       struct qfs_model_below *below, bool *is_outdated, GError **error)
{
    g_autoptr(GError) failure = NULL;

    below->snapshot = qfs_catalog_snapshot(catalog, folder, &failure);
    if (!below->snapshot)
        return !qfs_error_is_surely_transient(failure->code) ||
               qfs_fail_as(error, failure->code, "%s", failure->message);
    below->models = qfs_folder_scan_with_plain(catalog, below->snapshot, NULL, is_outdated, error);
    below->model = below->models ? qfs_replacement_default(below->snapshot, below->models) : NULL;
    return below->models != NULL;
}

bool qfs_replacement_default_below(struct qfs_catalog *catalog, const struct qfs_snapshot *snapshot,
                                   struct qfs_model_below *below, bool *is_outdated, GError **error)
{
    g_autofree char *above = g_path_get_dirname(snapshot->folder);
    g_autofree char *kind = g_path_get_basename(above);

    for (guint i = 0; g_str_equal(kind, "snapshots") && i < snapshot->names->len; i++) {
        const char *name = snapshot->names->pdata[i];
        g_autofree char *folder = qfs_path_join(snapshot->folder, name);
        g_auto(qfs_model_below) found = {0};

        if (!look_below(catalog, folder, &found, is_outdated, error))
            return false;
        if (found.model && is_gguf(found.model) && strcasestr(found.model->label, name) &&
            may_be_default(snapshot, found.model) &&
            (!below->model || is_better(found.model, below->model))) {
            struct qfs_model_below worse = *below;

            *below = found;
            found = worse;
        }
    }
    return true;
}
