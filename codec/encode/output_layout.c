#include "codec/encode/output_layout.h"

#include "codec/base/text.h"
#include "codec/kernel/method.h"

static void literal_clear(void *pointer)
{
    g_bytes_unref(((struct qfs_literal *)pointer)->bytes);
}

static void tensor_clear(void *pointer)
{
    struct qfs_output_tensor *tensor = pointer;

    if (tensor->free_state)
        tensor->free_state(tensor->state);
}

struct qfs_output_layout *qfs_output_layout_new(void)
{
    struct qfs_output_layout *layout = g_new(struct qfs_output_layout, 1);

    *layout =
        (struct qfs_output_layout){g_array_new(FALSE, FALSE, sizeof(struct qfs_output_tensor)),
                                   g_array_new(FALSE, FALSE, sizeof(struct qfs_literal))};
    g_array_set_clear_func(layout->tensors, tensor_clear);
    g_array_set_clear_func(layout->literals, literal_clear);
    return layout;
}

void qfs_output_layout_free(struct qfs_output_layout *layout)
{
    g_array_unref(layout->tensors);
    g_array_unref(layout->literals);
    g_clear_pointer(&layout->conversion, qfs_conversion_free);
    g_free(layout->llama_cpp);
    g_free(layout);
}

struct qfs_output_tensor qfs_output_tensor_as(const struct qfs_tensor *tensor,
                                              const struct qfs_dtype *type)
{
    struct qfs_output_tensor made = {tensor, type->name,
                                     .values = qfs_shape_values(&tensor->shape)};

    made.is_copied =
        type->class == QFS_DTYPE_EXACT || !qfs_method_for_type(type->name, &made.method);
    return made;
}

uint32_t qfs_output_whole_rows(uint64_t row_values)
{
    if (row_values == 0 || row_values > QFS_OUTPUT_SLICE_VALUES_MAX)
        return 0;
    return (uint32_t)(MAX(1, QFS_OUTPUT_SLICE_VALUES / row_values) * row_values);
}

bool qfs_output_fail_overflow(const struct qfs_output_tensor *tensor, GError **error)
{
    return qfs_fail(error,
                    "its values are too large for %s, as they or their scales overflow F16; "
                    "spare it with --keep",
                    tensor->format);
}

bool qfs_output_may_quantize(const struct qfs_tensor *tensor,
                             const struct qfs_output_request *request)
{
    return qfs_tensor_is_float(tensor) && qfs_shape_values(&tensor->shape) > 0 &&
           !qfs_text_matches(tensor->name, (const char *const *)request->keep);
}

bool qfs_output_may_be_linear(const struct qfs_tensor *tensor)
{
    static const char *const spared[] = {
        "*norm*",        "*embed*",    "*embd*",     "*emb.*",     "*wte.*",
        "*wpe.*",        "shared.*",   "*.shared.*", "*lm_head.*", "*attention_bias.*",
        "*.gate.weight", "*.router.*", NULL};

    return !qfs_text_matches(tensor->name, spared);
}
