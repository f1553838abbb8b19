#include "fs/tree/folder/ollama_folder.h"

#include "codec/model/ollama/parameters.h"
#include "codec/model/tokenizer/tokenizer.h"
#include "fs/catalog/ollama_tag.h"
#include "fs/tree/folder/model_files.h"

static struct qfs_tag *read_tag(struct qfs_entry_list *list, const char *top, const char *path,
                                GError **error)
{
    struct qfs_tag *tag = qfs_tag_read(list->store->catalog, &list->store->root, top, path, error);

    list->is_outdated |= tag && tag->is_outdated;
    return tag;
}

static bool add_text(struct qfs_entry_list *list, const struct qfs_tag *tag, const char *name,
                     const char *text, GError **error)
{
    g_autoptr(qfs_document_set) set =
        qfs_tag_document(tag, name, g_string_append_c(g_string_new(text), '\n'), error);

    if (set)
        qfs_entry_list_add(list, qfs_entry_of_document(list, name, tag->file, set,
                                                       qfs_documents_text(set->documents, name)));
    return set != NULL;
}

static void add_folder(struct qfs_entry_list *list, const struct qfs_tag *tag, const char *name,
                       const char *inner)
{
    if (qfs_entry_list_wants(list, name))
        qfs_entry_list_add(list, qfs_entry_of_ollama(list, name, QFS_ENTRY_TAG, tag->sources,
                                                     tag->file->file, inner));
}

bool qfs_ollama_folder_add(struct qfs_entry_list *list, const char *top, const char *path,
                           GError **error)
{
    const struct qfs_suffixes *suffixes = &list->store->suffixes;
    g_autofree char *label = g_path_get_basename(path);
    g_autofree char *folder = g_strconcat(label, suffixes->folder, NULL);
    g_autofree char *view = g_strconcat(label, suffixes->view, NULL);
    g_autofree char *problem = g_strconcat(label, suffixes->error, NULL);
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_tag) tag = read_tag(list, top, path, &failure);

    /* One name must not cost a whole listing. */
    if (!tag)
        return failure->code == ENOENT ||
               (!list->only && !qfs_error_is_surely_transient(failure->code) &&
                failure->code != ESTALE) ||
               qfs_fail_as(error, failure->code, "%s", failure->message);
    if (tag->problem)
        return !qfs_entry_list_wants(list, problem) ||
               add_text(list, tag, problem, tag->problem, error);
    add_folder(list, tag, folder, ".");
    if (list->only || tag->weights.version->summary.is_unloadable)
        qfs_model_files_add_view(list, &tag->weights, view);
    return true;
}

/* The blob's own inode, under the layer's name. */
static bool add_blob(struct qfs_entry_list *list, const struct qfs_tag *tag,
                     const struct qfs_layer *layer, GError **error)
{
    g_autoptr(qfs_entry) entry = NULL;

    if (!qfs_entry_list_wants(list, layer->name))
        return true;
    if (!qfs_entry_of_stored(list, tag->blobs->folder, layer->blob, &entry, error))
        return false;
    if (!entry || entry->kind != QFS_ENTRY_FILE)
        return qfs_fail_as(error, ESTALE, "%s: it has gone", layer->blob);
    g_free(entry->name);
    entry->name = g_strdup(layer->name);
    qfs_entry_list_add(list, g_steal_pointer(&entry));
    return true;
}

/* It has a subfolder, since loaders take every *.safetensors beside the config for a shard. */
static bool add_projector(struct qfs_entry_list *list, const struct qfs_tag *tag,
                          const struct qfs_layer *layer, GError **error)
{
    static const char problem[] = "model.error";
    g_autoptr(qfs_version) version =
        qfs_catalog_version(list->store->catalog, tag->blobs, layer->blob, QFS_CHECK_ALL_FILES);

    list->is_outdated |= version->is_stale;
    if (version->problem)
        return !qfs_entry_list_wants(list, problem) ||
               add_text(list, tag, problem, version->problem, error);
    qfs_model_files_add_view(list, &(struct qfs_found_model){version, layer->blob},
                             "model.safetensors");
    return true;
}

static bool add_layer(struct qfs_entry_list *list, const struct qfs_tag *tag,
                      const struct qfs_layer *layer, GError **error)
{
    const char *inner = list->directory->inner;

    if (!g_str_equal(inner, "."))
        return !g_str_equal(inner, layer->name) || add_projector(list, tag, layer, error);
    if (!layer->is_projector)
        return add_blob(list, tag, layer, error);
    add_folder(list, tag, layer->name, layer->name);
    return true;
}

static bool add_generation(struct qfs_entry_list *list, const struct qfs_tag *tag,
                           const struct qfs_document_set *documents, GError **error)
{
    if (!tag->manifest->parameters || !qfs_entry_list_wants(list, QFS_GENERATION_NAME))
        return true;

    g_autoptr(cJSON) config = qfs_parameters_apply(tag->manifest->parameters, documents->documents);
    g_autofree char *text = config ? cJSON_Print(config) : NULL;

    return !text || add_text(list, tag, QFS_GENERATION_NAME, text, error);
}

static bool add_model(struct qfs_entry_list *list, const struct qfs_tag *tag, GError **error)
{
    struct qfs_version *version = tag->weights.version;
    g_autoptr(qfs_document_set) documents =
        qfs_catalog_documents(list->store->catalog, version, tag->blobs, error);
    const struct qfs_loadable model = {&tag->weights, documents, ".",
                                       version->summary.needs_shards};

    return documents && add_generation(list, tag, documents, error) &&
           qfs_model_files_add(list, &model, error);
}

bool qfs_ollama_folder_gather(struct qfs_entry_list *list, GError **error)
{
    const struct qfs_entry *folder = list->directory;
    g_autoptr(qfs_tag) tag = read_tag(list, folder->model_folder, folder->label, error);

    if (!tag)
        return false;
    if (tag->problem)
        return qfs_fail_as(error, ESTALE, "%s: its model has gone", folder->path);
    for (guint i = 0; i < tag->manifest->layers->len; i++) {
        if (!add_layer(list, tag, &g_array_index(tag->manifest->layers, struct qfs_layer, i),
                       error))
            return false;
    }
    return !g_str_equal(folder->inner, ".") || (list->only && list->entries->len > 0) ||
           add_model(list, tag, error);
}
