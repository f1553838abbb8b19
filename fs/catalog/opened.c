#include "fs/catalog/opened.h"

#include "codec/model/files/blob.h"
#include "codec/model/files/parts.h"
#include "codec/model/open.h"

#include <string.h>

/* The first part or the index of each model in a family of a folder's files. */
static void add_leaders(GPtrArray *leaders, const char *folder, const GPtrArray *family)
{
    for (guint i = 0; family && i < family->len; i++) {
        g_autofree char *leader = qfs_parts_leader(folder, family->pdata[i]);

        if (!qfs_parts_is_left_over(folder, leader) &&
            !g_ptr_array_find_with_equal_func(leaders, leader, g_str_equal, NULL))
            g_ptr_array_add(leaders, g_steal_pointer(&leader));
    }
}

/* The only one that is no projector; or else the only one; or NULL. */
static const char *only_model(const GPtrArray *leaders)
{
    const char *found = NULL;

    for (guint i = 0; i < leaders->len; i++) {
        if (leaders->len > 1 && qfs_projector_is_name(leaders->pdata[i]))
            continue;
        if (found)
            return NULL;
        found = leaders->pdata[i];
    }
    return found;
}

/* The model that loaders would take from a folder, or else the only one there. */
static char *find_in_folder(const char *folder, GError **error)
{
    static const char *const usual[] = {"model.safetensors", "model.safetensors" QFS_INDEX_SUFFIX};
    g_autoptr(qfs_snapshot) snapshot = qfs_snapshot_read(NULL, folder, error);
    g_autoptr(GPtrArray) leaders = g_ptr_array_new_with_free_func(g_free);

    if (!snapshot)
        return NULL;
    add_leaders(leaders, folder, g_hash_table_lookup(snapshot->families, "model"));
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++) {
        if (g_ptr_array_find_with_equal_func(leaders, usual[i], g_str_equal, NULL))
            return qfs_path_join(folder, usual[i]);
    }

    g_autoptr(GList) families = leaders->len ? NULL : g_hash_table_get_values(snapshot->families);

    for (const GList *family = families; family; family = family->next)
        add_leaders(leaders, folder, family->data);

    const char *only = only_model(leaders);

    if (only)
        return qfs_path_join(folder, only);
    if (qfs_snapshot_has(snapshot, QFS_PIPELINE_INDEX_NAME))
        return qfs_null(qfs_fail_as(error, EISDIR,
                                    "%s: it is a pipeline of several models; name the folder of "
                                    "one, or export them all with -o DIR/",
                                    folder));
    return qfs_null(qfs_fail_as(
        error, EISDIR, "%s: it is a directory with %s; name a model's file, as `qfs ls` lists them",
        folder, leaders->len ? "several models" : "no model"));
}

char *qfs_opened_folder(const char *path)
{
    g_autofree char *reference = g_build_filename(path, "refs", "main", NULL);
    g_autofree char *commit = NULL;
    g_autofree char *snapshot = g_file_test(reference, G_FILE_TEST_IS_REGULAR) &&
                                        g_file_get_contents(reference, &commit, NULL, NULL)
                                    ? g_build_filename(path, "snapshots", g_strstrip(commit), NULL)
                                    : NULL;

    return g_strdup(snapshot && g_file_test(snapshot, G_FILE_TEST_IS_DIR) ? snapshot : path);
}

/* A folder that may not be listed shows no projector. */
static struct qfs_model *open_with_projector(struct qfs_sources *sources, const char *file,
                                             struct qfs_model_options options, GError **error)
{
    g_autoptr(qfs_snapshot) snapshot = qfs_snapshot_read(NULL, sources->folder, NULL);
    g_autoptr(qfs_sources) tried = qfs_sources_new(NULL, sources->folder);

    options.search = &(struct qfs_projector_search){snapshot ? snapshot->projectors : NULL, tried};
    return qfs_model_open(sources, file, options, error);
}

static struct qfs_opened *open_model(const char *path, struct qfs_model_options options,
                                     bool keeps_gguf, GError **error)
{
    g_autofree char *named = g_file_test(path, G_FILE_TEST_IS_DIR) ? qfs_opened_folder(path) : NULL;
    g_autofree char *found = named ? find_in_folder(named, error) : g_strdup(path);

    if (!found)
        return NULL;

    g_autofree char *folder = g_path_get_dirname(found);
    g_autofree char *part = g_path_get_basename(found);
    g_autofree char *file = qfs_parts_leader(folder, part);
    g_autoptr(qfs_opened) opened = g_new0(struct qfs_opened, 1);

    struct qfs_model_name name;

    options.raw_names |= keeps_gguf && qfs_model_name_parse(file, &name) && name.type == &qfs_gguf;
    opened->sources = qfs_sources_new(NULL, folder);
    opened->model = open_with_projector(opened->sources, file, options, error);
    if (!opened->model)
        return NULL;
    opened->keyed = qfs_keyed_view_new(opened->model->tensors, opened->model->metadata,
                                       opened->model->float_type, error);
    return opened->keyed ? g_steal_pointer(&opened) : qfs_null(qfs_fail_in(error, "%s: ", path));
}

struct qfs_opened *qfs_opened_new(const char *path, struct qfs_model_options options,
                                  GError **error)
{
    return open_model(path, options, false, error);
}

struct qfs_opened *qfs_opened_for_quantizing(const char *path, GError **error)
{
    return open_model(path, (struct qfs_model_options){0}, true, error);
}

GArray *qfs_opened_scan(const struct qfs_opened *opened, struct qfs_catalog *catalog,
                        GError **error)
{
    const struct qfs_source *first = qfs_sources_first_present(opened->sources);
    const char *label = qfs_blob_is_name(first->name) ? first->name : NULL;
    g_autoptr(qfs_snapshot) snapshot = qfs_catalog_snapshot(catalog, ".", error);
    g_autoptr(GArray) models =
        snapshot
            ? qfs_folder_scan(catalog, snapshot, label, QFS_CHECK_ALL_FILES, &(bool){false}, error)
            : NULL;

    if (!models)
        return NULL;
    for (guint i = models->len; i-- > 0;) {
        const struct qfs_version *version =
            g_array_index(models, struct qfs_found_model, i).version;

        if (!g_str_equal(version->file, first->name))
            g_array_remove_index(models, i);
        else if (version->problem)
            return qfs_null(qfs_fail(error, "%s", version->problem));
    }
    if (models->len > 0)
        return g_steal_pointer(&models);
    return qfs_null(qfs_fail_as(error, ENOENT, "%s: %s", first->path,
                                opened->model->needs_view
                                    ? "a mount does not show it as a model of its own"
                                    : "it is plain already, so a mount has no view of it"));
}

void qfs_opened_free(struct qfs_opened *opened)
{
    g_clear_pointer(&opened->keyed, qfs_keyed_view_free);
    g_clear_pointer(&opened->model, qfs_model_free);
    g_clear_pointer(&opened->sources, qfs_sources_free);
    g_free(opened);
}
