#include "fs/catalog/ollama_tag.h"

#include "codec/base/parse_budget.h"
#include "codec/base/text.h"

void qfs_tag_free(struct qfs_tag *tag)
{
    g_clear_pointer(&tag->weights.version, qfs_version_unref);
    g_clear_pointer(&tag->blobs, qfs_snapshot_unref);
    g_clear_pointer(&tag->manifest, qfs_manifest_free);
    g_clear_pointer(&tag->file, qfs_version_unref);
    qfs_sources_free(tag->sources);
    g_free(tag->problem);
    g_free(tag);
}

static const char *first_projector(const struct qfs_manifest *manifest)
{
    for (guint i = 0; i < manifest->layers->len; i++) {
        const struct qfs_layer *layer = &g_array_index(manifest->layers, struct qfs_layer, i);

        if (layer->is_projector)
            return layer->blob;
    }
    return NULL;
}

static bool find_weights(struct qfs_tag *tag, struct qfs_catalog *catalog, GError **error)
{
    g_autofree char *folder = qfs_path_join(tag->sources->folder, QFS_OLLAMA_BLOBS);
    char *blob = tag->manifest->weights;

    tag->blobs = qfs_catalog_snapshot(catalog, folder, error);
    if (!tag->blobs)
        return false;

    struct qfs_version *version = qfs_catalog_joined(
        catalog, tag->blobs, blob, first_projector(tag->manifest), QFS_CHECK_ALL_FILES);

    tag->weights = (struct qfs_found_model){version, blob};
    tag->is_outdated = version->is_stale;
    tag->problem = g_strdup(version->problem);
    return true;
}

struct qfs_tag *qfs_tag_read(struct qfs_catalog *catalog, const struct qfs_root *root,
                             const char *top, const char *path, GError **error)
{
    g_autoptr(qfs_tag) tag = g_new0(struct qfs_tag, 1);
    g_autoptr(GError) failure = NULL;

    tag->sources = qfs_sources_new(root, top);
    if (!qfs_sources_find(tag->sources, path))
        return qfs_null(qfs_sources_check_lookups(tag->sources, error) &&
                        qfs_fail_as(error, ENOENT, "%s: there is no such manifest", path));
    tag->file =
        qfs_version_new_plain(root, top, path, &qfs_sources_first_present(tag->sources)->stat);
    qfs_parse_budget_begin();
    tag->manifest = qfs_manifest_read(tag->sources, path, &failure);
    qfs_parse_budget_end();
    qfs_sources_suspend(tag->sources);
    if (tag->manifest && find_weights(tag, catalog, &failure))
        return g_steal_pointer(&tag);
    if (failure->code == ESTALE || qfs_error_is_surely_transient(failure->code))
        return qfs_null(qfs_fail_as(error, failure->code, "%s", failure->message));
    tag->problem = qfs_text_printable(failure->message);
    return g_steal_pointer(&tag);
}

struct qfs_document_set *qfs_tag_document(const struct qfs_tag *tag, const char *name,
                                          GString *text, GError **error)
{
    struct qfs_sources *copy = qfs_sources_new(tag->sources->root, tag->sources->folder);

    for (guint i = 0; i < tag->sources->files->len; i++) {
        const struct qfs_source *source = tag->sources->files->pdata[i];

        qfs_sources_add(copy, source->name, &source->stat, -1);
    }
    return qfs_document_set_of_text(name, text, copy, error);
}
