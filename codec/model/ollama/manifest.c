#include "codec/model/ollama/manifest.h"

#include "codec/model/files/blob.h"
#include "codec/model/files/side_file.h"
#include "codec/model/ollama/parameters.h"

#include <inttypes.h>
#include <string.h>

#define MEDIA_PREFIX "application/vnd.ollama.image."

enum {
    /* A manifest is read at every look-up. Those of GGUF models have under ten layers. */
    JSON_BYTES_MAX = 1 << 20,
    LAYERS_MAX = 64,
};

enum role {
    WEIGHTS,
    PROJECTOR,
    PARAMETERS,
    TEXT,
    ADAPTER,
    TENSOR,
};

/* As Ollama does, qfs passes over a layer of any other type. */
static const struct media {
    const char *type;
    const char *name; /* in the model's folder */
    enum role role;
    bool repeats; /* each of several counts, and not only the last */
} media[] = {
    {"model", NULL, WEIGHTS},         {"projector", "projector", PROJECTOR, true},
    {"params", "params", PARAMETERS}, {"template", "template", TEXT},
    {"prompt", "template", TEXT},     {"system", "system", TEXT},
    {"messages", "messages", TEXT},   {"license", "LICENSE", TEXT, true},
    {"adapter", NULL, ADAPTER},       {"tensor", NULL, TENSOR},
};

bool qfs_manifest_folder_is(const struct qfs_root *root, const char *folder)
{
    g_autofree char *above = g_strdup(folder);

    for (int level = 0; level < QFS_OLLAMA_DEPTH; level++) {
        char *slash = strrchr(above, '/');

        if (!slash)
            return false;
        *slash = '\0';
    }

    g_autofree char *name = g_path_get_basename(above);
    g_autofree char *top = g_path_get_dirname(above);
    g_autofree char *blobs = qfs_path_join(top, QFS_OLLAMA_BLOBS);

    return g_str_equal(name, QFS_OLLAMA_MANIFESTS) && qfs_root_stat(root, blobs, &(struct stat){0});
}

static void layer_clear(void *pointer)
{
    struct qfs_layer *layer = pointer;

    g_free(layer->blob);
    g_free(layer->name);
}

void qfs_manifest_free(struct qfs_manifest *manifest)
{
    g_free(manifest->weights);
    g_array_unref(manifest->layers);
    cJSON_Delete(manifest->parameters);
    g_free(manifest);
}

static cJSON *read_json(struct qfs_sources *sources, const char *path, GError **error)
{
    const struct qfs_source *source = qfs_sources_open(sources, path, error);
    cJSON *json = NULL;

    if (source && source->stat.st_size > JSON_BYTES_MAX)
        return qfs_null(qfs_fail(error, "%s: it is larger than the limit of %d bytes", source->path,
                                 JSON_BYTES_MAX));
    return source && qfs_side_file_json(sources, path, &json, error) ? json : NULL;
}

static const struct media *find_media(const char *type)
{
    for (size_t i = 0; g_str_has_prefix(type, MEDIA_PREFIX) && i < G_N_ELEMENTS(media); i++) {
        if (g_str_equal(type + strlen(MEDIA_PREFIX), media[i].type))
            return &media[i];
    }
    return NULL;
}

/* The name of a layer's blob, which is there in full. */
static char *find_blob(struct qfs_sources *sources, const cJSON *layer, GError **error)
{
    const char *digest = qfs_json_string(qfs_json_get(layer, "digest"));
    g_autofree char *blob = g_strdelimit(g_strdup(digest ? digest : ""), ":", '-');
    g_autofree char *path = g_strconcat(QFS_OLLAMA_BLOBS "/", blob, NULL);
    uint64_t stated;

    if (!qfs_blob_is_name(blob))
        return qfs_null(
            qfs_fail(error, "its digest should be \"sha256:\" and 64 hexadecimal digits"));
    if (!qfs_sources_find(sources, path))
        return qfs_null(qfs_fail(error, "%s is missing; let `ollama pull` finish", path));

    const struct qfs_source *source = g_hash_table_lookup(sources->by_name, path);
    uint64_t size = (uint64_t)source->stat.st_size;

    if (qfs_json_count(qfs_json_get(layer, "size"), &stated) && stated != size)
        return qfs_null(qfs_fail(error,
                                 "%s has %" PRIu64 " bytes and should have %" PRIu64
                                 "; let its copy finish, or pull it again",
                                 path, size, stated));
    return g_steal_pointer(&blob);
}

/* Takes over `blob`. */
static void add_named(GArray *layers, const struct media *kind, char *blob)
{
    unsigned number = 1;

    for (guint i = layers->len; i-- > 0;) {
        if (!g_str_has_prefix(g_array_index(layers, struct qfs_layer, i).name, kind->name))
            continue;
        if (kind->repeats)
            number++;
        else
            g_array_remove_index(layers, i);
    }

    struct qfs_layer layer = {.name = number > 1 ? g_strdup_printf("%s-%u", kind->name, number)
                                                 : g_strdup(kind->name),
                              .is_projector = kind->role == PROJECTOR};

    layer.blob = blob;
    g_array_append_val(layers, layer);
}

static bool read_parameters(struct qfs_manifest *manifest, struct qfs_sources *sources,
                            const char *blob, GError **error)
{
    g_autofree char *path = g_strconcat(QFS_OLLAMA_BLOBS "/", blob, NULL);

    cJSON_Delete(manifest->parameters);
    manifest->parameters = read_json(sources, path, error);
    return manifest->parameters &&
           (qfs_parameters_check(manifest->parameters, error) || qfs_fail_in(error, "%s: ", path));
}

static bool add_layer(struct qfs_manifest *manifest, struct qfs_sources *sources,
                      const cJSON *layer, GError **error)
{
    const char *type = qfs_json_string(qfs_json_get(layer, "mediaType"));
    const struct media *kind = type ? find_media(type) : NULL;

    if (!kind)
        return type || qfs_fail(error, "it has no \"mediaType\"");
    if (kind->role == ADAPTER)
        return qfs_fail(error, "it is an adapter, which qfs does not apply; use the tag of the "
                               "base model, or merge the adapter before `ollama create`");
    if (kind->role == TENSOR)
        return qfs_fail(error, "it is a single tensor, as Ollama's MLX engine stores them; pull a "
                               "GGUF tag of the model");
    if (kind->role == WEIGHTS && manifest->weights)
        return qfs_fail(error, "it holds a second model");
    if (manifest->layers->len == LAYERS_MAX)
        return qfs_fail(error, "there are more than the limit of %d", LAYERS_MAX);

    g_autofree char *blob = find_blob(sources, layer, error);

    if (!blob || (kind->role == PARAMETERS && !read_parameters(manifest, sources, blob, error)))
        return false;
    if (kind->role == WEIGHTS)
        manifest->weights = g_steal_pointer(&blob);
    else
        add_named(manifest->layers, kind, g_steal_pointer(&blob));
    return true;
}

static bool add_layers(struct qfs_manifest *manifest, struct qfs_sources *sources,
                       const cJSON *layers, GError **error)
{
    unsigned number = 1;

    for (const cJSON *layer = cJSON_IsArray(layers) ? layers->child : NULL; layer;
         layer = layer->next, number++) {
        if (!add_layer(manifest, sources, layer, error))
            return qfs_fail_in(error, "layer %u: ", number);
    }
    return manifest->weights ||
           qfs_fail(error, "its \"layers\" name no weights; a cloud model has none in the store");
}

struct qfs_manifest *qfs_manifest_read(struct qfs_sources *sources, const char *path,
                                       GError **error)
{
    g_autoptr(cJSON) json = read_json(sources, path, error);
    g_autoptr(qfs_manifest) manifest = g_new0(struct qfs_manifest, 1);

    manifest->layers = g_array_new(FALSE, FALSE, sizeof(struct qfs_layer));
    g_array_set_clear_func(manifest->layers, layer_clear);

    bool ok = json && (add_layers(manifest, sources, qfs_json_get(json, "layers"), error) ||
                       qfs_source_blame(g_hash_table_lookup(sources->by_name, path), error));

    return qfs_sources_check_lookups(sources, error) && ok && qfs_sources_verify(sources, error)
               ? g_steal_pointer(&manifest)
               : NULL;
}
