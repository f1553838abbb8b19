#include "codec/encode/gguf.h"

#include "codec/base/text.h"
#include "codec/container/gguf_field.h"
#include "codec/container/gguf_write.h"
#include "codec/encode/mix.h"
#include "codec/model/folder/carried.h"

enum {
    QUANTIZATION_VERSION = 2,
};

/* Small and sensitive, or used in ways for which llama.cpp has no quantized code. */
static const char *const spared[] = {"*norm*",
                                     "*bias",
                                     "*.ffn_gate_inp*",
                                     "*.gate.weight",
                                     "*.router.*",
                                     "position_embd.*",
                                     "*wpe.weight",
                                     "token_types.*",
                                     "*conv1d*",
                                     "*.ssm_a",
                                     "*.attn_rel_b.*",
                                     "*.ssm_d",
                                     "*.shortconv.conv.*",
                                     "*altup*",
                                     "*.laurel_*",
                                     "per_layer_model_proj.*",
                                     "cls.*",
                                     "*.indexer.proj.*",
                                     NULL};

static const char *const outdated_keys[] = {
    "general.file_type",       "general.quantization_version", "split.*", "quantize.imatrix.*",
    "comfy.gguf.orig_shape.*", QFS_GGUF_UNLISTED_KEY,          NULL};

static int compare_keys(const void *a, const void *b, void *fields)
{
    const struct qfs_gguf_field *left = g_hash_table_lookup(fields, a);
    const struct qfs_gguf_field *right = g_hash_table_lookup(fields, b);

    return (left->offset > right->offset) - (left->offset < right->offset);
}

static bool copy_fields(struct qfs_gguf_writer *writer, GHashTable *fields, GError **error)
{
    g_autoptr(GList) keys =
        g_list_sort_with_data(g_hash_table_get_keys(fields), compare_keys, fields);

    for (const GList *key = keys; key; key = key->next) {
        if (!qfs_text_matches(key->data, outdated_keys) &&
            !qfs_gguf_add_field(writer, key->data, g_hash_table_lookup(fields, key->data), error))
            return false;
    }
    return true;
}

static bool is_matrix(const struct qfs_shape *shape)
{
    return shape->rank >= 2 && qfs_shape_values(shape) > shape->dims[shape->rank - 1];
}

/* What is not quantized loses nothing. llama.cpp wants vectors in F32. */
static const struct qfs_dtype *kept_type(const struct qfs_tensor *tensor)
{
    bool has_16_bits = g_str_equal(tensor->format, "F16") || g_str_equal(tensor->format, "BF16");

    if (!qfs_tensor_is_float(tensor))
        return tensor->fixed_type;
    return qfs_dtype_by_name(has_16_bits && is_matrix(&tensor->shape) ? tensor->format : "F32");
}

struct laying {
    struct qfs_output_layout *layout;
    const struct qfs_output_request *request;
    struct qfs_mix_survey survey;
    GPtrArray *names; /* in the file, of each of the layout's tensors */
};

/* Takes over `name`. `is_kept` is the user's wish. */
static bool add_tensor(struct laying *laying, char *name, const struct qfs_tensor *tensor,
                       bool is_kept, GError **error)
{
    const struct qfs_output_request *request = laying->request;
    bool is_quantized = !is_kept && qfs_output_may_quantize(tensor, request) &&
                        is_matrix(&tensor->shape) && !qfs_text_matches(tensor->name, spared);
    const struct qfs_dtype *type =
        is_quantized
            ? qfs_mix_choose(qfs_mix_find(request->type), request->pure, laying->survey, tensor)
            : kept_type(tensor);
    struct qfs_output_tensor made = qfs_output_tensor_as(tensor, type);

    made.is_quantized = is_quantized;
    g_ptr_array_add(laying->names, name);
    g_array_append_val(laying->layout->tensors, made);
    return type->gguf_id >= 0 ||
           qfs_fail(error, "tensor \"%s\": GGUF has no type for its %s", tensor->name, type->name);
}

static bool add_as_they_are(struct laying *laying, const GPtrArray *tensors, const char *prefix,
                            GError **error)
{
    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];

        if (!add_tensor(laying, g_strconcat(prefix, tensor->name, NULL), tensor, false, error))
            return false;
    }
    return true;
}

/* --keep takes the original's names too, and reports and errors have those. */
static bool add_converted(struct laying *laying, const struct qfs_converted *converted,
                          GError **error)
{
    const struct qfs_tensor *const *origins = (const void *)converted->origins->pdata;
    struct qfs_tensor *tensor = converted->tensor;
    GArray *tensors = laying->layout->tensors;
    bool is_kept = false;

    for (guint i = 0; i < converted->origins->len; i++)
        is_kept |= !qfs_output_may_quantize(origins[i], laying->request);
    /* What llama.cpp has no quantized code for, it mostly takes only in F32. */
    if (is_kept && !qfs_text_matches(tensor->name, spared))
        tensor->format = origins[0]->format;
    if (!add_tensor(laying, g_strdup(tensor->name), tensor, is_kept, error))
        return false;
    if (converted->origins->len > 0) {
        g_free(tensor->name);
        tensor->name = g_strdup(origins[0]->name);
    }

    struct qfs_output_tensor *made =
        &g_array_index(tensors, struct qfs_output_tensor, tensors->len - 1);

    made->selection = converted->values;
    made->slice_values =
        qfs_selection_transposes(made->selection) ? QFS_OUTPUT_SLICE_VALUES_MAX : 0;
    return true;
}

static bool add_conversion(struct laying *laying, const struct qfs_conversion *conversion,
                           GError **error)
{
    const struct qfs_converted *all = (const void *)conversion->tensors->data;
    g_autoptr(GPtrArray) tensors = g_ptr_array_new();

    for (guint i = 0; i < conversion->tensors->len; i++)
        g_ptr_array_add(tensors, all[i].tensor);
    laying->survey = qfs_mix_survey(tensors);
    for (guint i = 0; i < conversion->tensors->len; i++) {
        if (!add_converted(laying, &all[i], error))
            return false;
    }
    return add_as_they_are(laying, conversion->way_back.extras, QFS_GGUF_UNLISTED_PREFIX, error);
}

static bool is_unlisted(const struct laying *laying, guint index)
{
    return g_str_has_prefix(laying->names->pdata[index], QFS_GGUF_UNLISTED_PREFIX);
}

static void list_tensors(const struct laying *laying, bool unlisted, struct qfs_gguf_writer *writer)
{
    struct qfs_output_tensor *tensors = (void *)laying->layout->tensors->data;

    for (guint i = 0; i < laying->names->len; i++) {
        if (is_unlisted(laying, i) == unlisted)
            tensors[i].offsets[0] =
                qfs_gguf_add_tensor(writer, laying->names->pdata[i],
                                    qfs_dtype_by_name(tensors[i].format), &tensors[i].from->shape);
    }
}

/* Ends the header, and gives every tensor its place. */
static bool place_tensors(const struct laying *laying, struct qfs_gguf_writer *writer,
                          GError **error)
{
    struct qfs_output_layout *layout = laying->layout;
    struct qfs_gguf_writer unlisted = qfs_gguf_begin_unlisted(writer);

    list_tensors(laying, true, &unlisted);
    qfs_gguf_end_unlisted(&unlisted, writer);
    list_tensors(laying, false, writer);

    GBytes *header = qfs_gguf_end(writer, error);

    if (!header)
        return false;
    for (guint i = 0; i < layout->tensors->len; i++)
        g_array_index(layout->tensors, struct qfs_output_tensor, i).offsets[0] +=
            g_bytes_get_size(header) + (is_unlisted(laying, i) ? writer->data_size : 0);
    layout->size = g_bytes_get_size(header) + writer->data_size + unlisted.data_size;
    g_array_append_vals(layout->literals, &(struct qfs_literal){0, header}, 1);
    return true;
}

/* A model that cannot be converted is still written, under its own names. */
static bool try_conversion(struct qfs_output_layout *layout, const struct qfs_model *model,
                           const GArray *documents, GError **error)
{
    g_autoptr(GError) failure = NULL;

    layout->conversion = qfs_conversion_new(model, documents, &failure);
    if (failure && failure->code != QFS_EINVALID)
        return qfs_fail_as(error, failure->code, "%s", failure->message);
    if (failure)
        layout->llama_cpp =
            g_strconcat("cannot run it, so only qfs will read it: ", failure->message, NULL);
    else
        layout->llama_cpp = g_strconcat(
            "takes it as its architecture ", layout->conversion->architecture,
            layout->conversion->has_tokenizer ? ""
                                              : ", on token ids only: the folder has no tokenizer",
            NULL);
    return true;
}

bool qfs_output_layout_gguf(struct qfs_output_layout *layout, const struct qfs_model *model,
                            const GArray *documents, const struct qfs_output_request *request,
                            GError **error)
{
    const struct qfs_container *container = model->container;
    bool is_from_gguf = container->type == &qfs_gguf;

    if (!is_from_gguf && !try_conversion(layout, model, documents, error))
        return false;

    const struct qfs_conversion *conversion = layout->conversion;
    const struct qfs_container *fields = conversion ? conversion->draft : container;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    struct laying laying = {layout, request, qfs_mix_survey(model->tensors), names};
    struct qfs_gguf_writer writer =
        qfs_gguf_begin(qfs_gguf_count(container, "general.alignment", QFS_GGUF_ALIGNMENT));
    bool ok =
        (!fields->fields || copy_fields(&writer, fields->fields, error)) &&
        (is_from_gguf || qfs_carried_write(&writer, model, documents,
                                           conversion ? &conversion->way_back : NULL, error)) &&
        (conversion ? add_conversion(&laying, conversion, error)
                    : add_as_they_are(&laying, model->tensors, "", error));

    if (!ok) {
        g_string_free(writer.bytes, TRUE);
        return false;
    }
    qfs_gguf_add_u32(&writer, "general.quantization_version", QUANTIZATION_VERSION);
    qfs_gguf_add_u32(&writer, "general.file_type", qfs_mix_find(request->type)->file_type);
    return place_tensors(&laying, &writer, error);
}
