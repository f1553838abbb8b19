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
static const char *const spared[] = {"*norm*",        "*bias",          "*.ffn_gate_inp*",
                                     "*.gate.weight", "*.router.*",     "position_embd.*",
                                     "*wpe.weight",   "token_types.*",  "*conv1d*",
                                     "*.ssm_a",       "*.attn_rel_b.*", NULL};

static const char *const outdated_keys[] = {
    "general.file_type",  "general.quantization_version", "split.*",
    "quantize.imatrix.*", "comfy.gguf.orig_shape.*",      NULL};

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

static bool add_tensors(struct qfs_output_layout *layout, struct qfs_gguf_writer *writer,
                        const GPtrArray *tensors, const struct qfs_output_request *request,
                        GError **error)
{
    struct qfs_mix_survey survey = qfs_mix_survey(tensors);

    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];
        bool is_quantized = qfs_output_may_quantize(tensor, request) && is_matrix(&tensor->shape) &&
                            !qfs_text_matches(tensor->name, spared);
        const struct qfs_dtype *type = is_quantized ? qfs_mix_choose(qfs_mix_find(request->type),
                                                                     request->pure, survey, tensor)
                                                    : kept_type(tensor);
        struct qfs_output_tensor made = qfs_output_tensor_as(tensor, type);

        if (type->gguf_id < 0)
            return qfs_fail(error, "tensor \"%s\": GGUF has no type for its %s", tensor->name,
                            type->name);
        made.is_quantized = is_quantized;
        made.offsets[0] = qfs_gguf_add_tensor(writer, tensor->name, type, &tensor->shape);
        g_array_append_val(layout->tensors, made);
    }
    return true;
}

bool qfs_output_layout_gguf(struct qfs_output_layout *layout, const struct qfs_model *model,
                            const GArray *documents, const struct qfs_output_request *request,
                            GError **error)
{
    const struct qfs_container *container = model->container;
    struct qfs_gguf_writer writer =
        qfs_gguf_begin(qfs_gguf_count(container, "general.alignment", QFS_GGUF_ALIGNMENT));
    bool ok = container->type == &qfs_gguf ? copy_fields(&writer, container->fields, error)
                                           : qfs_carried_write(&writer, model, documents, error);

    qfs_gguf_add_u32(&writer, "general.quantization_version", QUANTIZATION_VERSION);
    qfs_gguf_add_u32(&writer, "general.file_type", qfs_mix_find(request->type)->file_type);
    ok = ok && add_tensors(layout, &writer, model->tensors, request, error);

    g_autoptr(GBytes) header = qfs_gguf_end(&writer, ok ? error : NULL);

    if (!ok || !header)
        return false;
    for (guint i = 0; i < layout->tensors->len; i++)
        g_array_index(layout->tensors, struct qfs_output_tensor, i).offsets[0] +=
            g_bytes_get_size(header);
    layout->size = g_bytes_get_size(header) + writer.data_size;
    g_array_append_vals(layout->literals, &(struct qfs_literal){0, g_steal_pointer(&header)}, 1);
    return true;
}
