#include "codec/model/open.h"

#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/container/safetensors.h"
#include "codec/model/adapter/adapter.h"
#include "codec/model/files/blob.h"
#include "codec/model/files/coverage.h"
#include "codec/model/files/parts.h"
#include "codec/model/files/side_file.h"
#include "codec/model/folder/belonging.h"
#include "codec/model/folder/carried.h"
#include "codec/model/layout/precision.h"
#include "codec/model/mapping.h"
#include "codec/model/quantization/gguf_keys.h"
#include "codec/model/quantization/quantization.h"
#include "codec/model/tokenizer/tokenizer.h"
#include "codec/model/vision/search.h"
#include "codec/scheme/convention/table.h"

#include <inttypes.h>
#include <string.h>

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

/*
 * An empty tensor has no bytes to bound its other dimensions, which loaders multiply all the same.
 */
static bool has_sound_shape(const struct qfs_tensor *tensor)
{
    uint64_t product = 1;

    for (uint32_t i = 0; i < tensor->shape.rank; i++)
        product = qfs_size_multiply(product, MAX(tensor->shape.dims[i], 1));
    return product < 1ULL << 53;
}

bool qfs_model_check_sizes(const GPtrArray *tensors, enum qfs_output float_type,
                           uint64_t stored_size, GError **error)
{
    /* A model that has a view in one type has it in all. */
    unsigned width = float_type == QFS_OUTPUT_F32 ? 2 : 1;
    uint64_t size = 0;

    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];

        if (!has_sound_shape(tensor))
            return qfs_fail(error, "tensor \"%s\": its shape overflows", tensor->name);
        size = qfs_size_add(size, qfs_tensor_size(tensor, float_type));
    }
    if (size / width >
        qfs_size_add(qfs_size_multiply(stored_size, QFS_GROWTH_MAX), QFS_GROWTH_SLACK_BYTES))
        return qfs_fail(
            error, "its view of %" PRIu64 " bytes would be over the limit of %u times its size",
            size, width * QFS_GROWTH_MAX);
    return size <= (uint64_t)QFS_VIEW_TIB_MAX << 40 ||
           qfs_fail(error, "its view of %" PRIu64 " bytes would be over the limit of %d TiB", size,
                    QFS_VIEW_TIB_MAX);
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
static char *describe_format(const GPtrArray *tensors, enum qfs_output float_type, bool quantized)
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
        g_array_index(shares, struct share, s).size += qfs_tensor_size(tensor, float_type);
    }
    g_array_sort(shares, compare_shares);
    for (guint s = 0; s < shares->len; s++) {
        const char *format = g_array_index(shares, struct share, s).format;

        if (!quantized || !qfs_dtype_by_safetensors_name(format))
            g_string_append_printf(text, "%s%s", text->len ? "+" : "", format);
    }
    return g_string_free(text->len ? text : g_string_append(text, "no tensors"), FALSE);
}

static bool decodes_anything(const GPtrArray *tensors, enum qfs_output float_type)
{
    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];

        if (tensor->recipes[0].verbatim != qfs_tensor_type(tensor, float_type))
            return true;
    }
    return false;
}

/* A quantizer's metadata describes the packing, and would mislead loaders of the view. */
static bool keep_metadata(struct qfs_model *model, GError **error)
{
    const struct qfs_container *container = model->container;
    GHashTableIter fields;

    model->metadata = container->type->holds_documents
                          ? qfs_gguf_own_metadata(container, error)
                          : g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free);
    g_hash_table_iter_init(&fields, container->metadata);
    for (void *key, *value; g_hash_table_iter_next(&fields, &key, &value);) {
        if (!qfs_quantization_owns_metadata(container, key))
            g_hash_table_insert(model->metadata, g_strdup(key), g_strdup(value));
    }
    return model->metadata && qfs_carried_add_metadata(container, model->metadata, error);
}

/* Reads all that the tensors are decoded from. */
static bool read_files(struct qfs_model *model, struct qfs_sources *sources, const char *file,
                       const struct qfs_model_name *name, GError **error)
{
    struct qfs_container *container = model->container;

    if (!qfs_parts_read(container, sources, file, name, error))
        return false;
    model->stored_size = container->size;
    model->stands_alone = !name->parts && !name->is_index;
    model->side_files = !name->type->holds_documents;
    if (model->side_files && !qfs_side_file_json(sources, QFS_CONFIG_NAME, &model->config, error))
        return false;
    model->weights_stem =
        model->side_files ? qfs_belonging_weights_stem(file, model->config) : "model";
    if (model->side_files && name->parts > 0 && container->file_count == name->parts &&
        !qfs_coverage_check_set(model, error))
        return qfs_fail_in(error, "%s: a part is missing, perhaps one numbered 0, as ",
                           container->first_source->path);
    if (!qfs_gguf_keys_check(container, error))
        return qfs_source_blame(container->first_source, error);
    model->quantization = qfs_quantization_read(file, model->config, container, sources, error);
    return model->quantization != NULL;
}

static struct qfs_model *read_model(struct qfs_sources *sources, const char *file,
                                    struct qfs_model_options options, GError **error)
{
    struct qfs_model_name name;
    bool quantized;

    if (!qfs_blob_or_model_name_parse(file, &name))
        return qfs_null(
            qfs_fail(error, "%s: a model's name ends in .safetensors, .sft or .gguf", file));

    g_autoptr(qfs_model) model = g_new(struct qfs_model, 1);

    *model = (struct qfs_model){.container = qfs_container_new(name.type),
                                .float_type = options.float_type,
                                .notes = g_string_new(NULL)};
    if (!read_files(model, sources, file, &name, error) ||
        (!options.raw_names && !qfs_adapter_read(model, sources, error)))
        return NULL;
    model->tensors = qfs_scheme_plan(model->container, model->quantization, &quantized, error);
    if (!model->tensors)
        return NULL;
    model->is_quantized = quantized || !name.type->is_loadable;
    model->needs_view = options.views_plain || !name.type->is_loadable ||
                        decodes_anything(model->tensors, model->float_type);
    if (!qfs_mapping_apply(model, options, error) ||
        !qfs_search_projector(model, sources, file, options.search, qfs_model_open, error) ||
        !qfs_precision_keep(model, error) || !qfs_tokenizer_identify(model, error) ||
        !check_names(model->tensors, error) ||
        !qfs_model_check_sizes(model->tensors, model->float_type, model->stored_size, error) ||
        !keep_metadata(model, error))
        return qfs_null(qfs_source_blame(model->container->first_source, error));
    model->format = describe_format(model->tensors, model->float_type, quantized);
    return g_steal_pointer(&model);
}

struct qfs_model *qfs_model_open(struct qfs_sources *sources, const char *file,
                                 struct qfs_model_options options, GError **error)
{
    g_autoptr(qfs_model) model = read_model(sources, file, options, error);

    return qfs_sources_check_lookups(sources, error) ? g_steal_pointer(&model) : NULL;
}
