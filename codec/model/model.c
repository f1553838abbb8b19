#include "codec/model/model.h"

#include "codec/base/text.h"
#include "codec/container/gguf.h"
#include "codec/container/safetensors.h"
#include "codec/model/name.h"
#include "codec/model/side_file.h"
#include "codec/scheme/scheme.h"

#include <inttypes.h>
#include <string.h>

void qfs_model_free(struct qfs_model *model)
{
    g_clear_pointer(&model->tensors, g_ptr_array_unref);
    g_clear_pointer(&model->metadata, g_hash_table_unref);
    g_free(model->format);
    g_free(model);
}

/* Looks for every part, even past a missing one, so that `sources` knows of those that exist. */
static bool find_parts(struct qfs_sources *sources, const char *file,
                       const struct qfs_model_name *name, GError **error)
{
    unsigned missing = 0;

    for (unsigned part = 1; part <= MIN(name->parts, QFS_PARTS_MAX); part++) {
        g_autofree char *part_name = qfs_model_name_part(file, name, part);

        if (!qfs_sources_find(sources, part_name) && !missing)
            missing = part;
    }

    bool too_many = name->parts > QFS_PARTS_MAX;
    g_autofree char *culprit = qfs_model_name_part(file, name, too_many ? 1 : missing);
    g_autofree char *path = qfs_path_join(sources->folder, culprit);

    if (too_many)
        return qfs_fail(error, "%s: it has more parts than the limit of %d", path, QFS_PARTS_MAX);
    return !missing ||
           qfs_fail(error, "%s: part %u of %u is missing; download it", path, missing, name->parts);
}

/* Reads every part into `container`, and returns the first. */
static const struct qfs_source *read_parts(struct qfs_model *model, struct qfs_container *container,
                                           struct qfs_sources *sources, const char *file,
                                           const struct qfs_model_name *name, GError **error)
{
    const struct qfs_source *first = NULL;

    if (!find_parts(sources, file, name, error))
        return NULL;
    for (unsigned part = 1; part == 1 || part <= name->parts; part++) {
        g_autofree char *part_name = qfs_model_name_part(file, name, part);
        const struct qfs_source *source = qfs_sources_open(sources, part_name, error);

        if (!source || !qfs_container_read(container, source, error))
            return NULL;
        model->stored_size += (uint64_t)source->stat.st_size;
        first = first ? first : source;
    }
    return first;
}

/* A part that was renamed would otherwise pass for a whole model. */
static bool check_gguf_split(const struct qfs_container *container, unsigned parts, GError **error)
{
    uint64_t stated_parts = qfs_gguf_count(container, "split.count", 0);
    uint64_t stated_tensors =
        qfs_gguf_count(container, "split.tensors.count", container->tensors->len);

    if (stated_parts > 1 && stated_parts != parts)
        return qfs_fail(error,
                        "it is one of %" PRIu64
                        " split parts, whose names must end like -00001-of-%05" PRIu64 ".gguf",
                        stated_parts, stated_parts);
    if (stated_parts > 1 && stated_tensors != container->tensors->len)
        return qfs_fail(error, "its split parts hold %u tensors and should hold %" PRIu64,
                        container->tensors->len, stated_tensors);
    return true;
}

static bool check_names(const GPtrArray *tensors, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new(qfs_text_hash, g_str_equal);

    g_hash_table_add(names, QFS_SAFETENSORS_METADATA);
    for (guint i = 0; i < tensors->len; i++) {
        struct qfs_tensor *tensor = tensors->pdata[i];

        if (!g_hash_table_add(names, tensor->name))
            return qfs_fail(error, "tensor \"%s\": its name is a duplicate, or reserved",
                            tensor->name);
    }
    return true;
}

struct share {
    const char *format;
    uint64_t size;
};

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left;
    const struct share *b = right;

    return a->size != b->size ? (a->size < b->size ? 1 : -1) : strcmp(a->format, b->format);
}

/* In a quantized model, the plain types that it also holds go unmentioned. */
static char *describe_format(const GPtrArray *tensors, bool quantized)
{
    g_autoptr(GArray) shares = g_array_new(FALSE, FALSE, sizeof(struct share));
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];
        guint s = 0;

        while (s < shares->len &&
               strcmp(g_array_index(shares, struct share, s).format, tensor->format) != 0)
            s++;
        if (s == shares->len)
            g_array_append_vals(shares, &(struct share){tensor->format, 0}, 1);
        g_array_index(shares, struct share, s).size += qfs_tensor_size(tensor);
    }
    g_array_sort(shares, compare_shares);
    for (guint s = 0; s < shares->len; s++) {
        const char *format = g_array_index(shares, struct share, s).format;

        if (!quantized || !qfs_dtype_by_safetensors_name(format))
            g_string_append_printf(text, "%s%s", text->len ? "+" : "", format);
    }
    return g_string_free(text->len ? text : g_string_append(text, "no tensors"), FALSE);
}

static bool decodes_anything(const GPtrArray *tensors)
{
    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];

        if (!g_array_index(tensor->recipes, struct qfs_recipe, 0).verbatim)
            return true;
    }
    return false;
}

struct qfs_model *qfs_model_open(struct qfs_sources *sources, const char *file, GError **error)
{
    struct qfs_model_name name;

    if (!qfs_model_name_parse(file, &name))
        return qfs_null(
            qfs_fail(error, "%s: a model's name ends in .safetensors, .sft or .gguf", file));

    g_autoptr(qfs_model) model = g_new0(struct qfs_model, 1);
    g_autoptr(qfs_container) container = qfs_container_new(name.kind);
    g_autoptr(cJSON) config = NULL;
    const struct qfs_source *first = read_parts(model, container, sources, file, &name, error);
    bool is_gguf = name.kind == QFS_GGUF;
    bool quantized;

    if (!first || (!is_gguf && !qfs_side_file_json(sources, "config.json", &config, error)))
        return NULL;
    if (is_gguf ? !check_gguf_split(container, name.parts, error)
                : !qfs_scheme_check_announced(container, config, error))
        return qfs_null(qfs_source_blame(first, error));
    model->tensors = qfs_scheme_plan(container, &quantized, error);
    if (!model->tensors)
        return NULL;
    if (!check_names(model->tensors, error))
        return qfs_null(qfs_source_blame(first, error));

    /* A quantizer's metadata describes the packing, and would mislead loaders of the view. */
    model->metadata = quantized ? NULL : g_hash_table_ref(container->metadata);
    model->format = describe_format(model->tensors, quantized);
    model->needs_view = is_gguf || decodes_anything(model->tensors);
    return g_steal_pointer(&model);
}
