#include "codec/encode/output_layout.h"

#include "codec/base/text.h"
#include "codec/kernel/method.h"

static void literal_clear(void *pointer)
{
    g_bytes_unref(((struct qfs_literal *)pointer)->bytes);
}

struct qfs_output_layout *qfs_output_layout_new(void)
{
    struct qfs_output_layout *layout = g_new(struct qfs_output_layout, 1);

    *layout =
        (struct qfs_output_layout){g_array_new(FALSE, FALSE, sizeof(struct qfs_output_tensor)),
                                   g_array_new(FALSE, FALSE, sizeof(struct qfs_literal))};
    g_array_set_clear_func(layout->literals, literal_clear);
    return layout;
}

void qfs_output_layout_free(struct qfs_output_layout *layout)
{
    g_array_unref(layout->tensors);
    g_array_unref(layout->literals);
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

bool qfs_output_may_quantize(const struct qfs_tensor *tensor,
                             const struct qfs_output_request *request)
{
    return qfs_tensor_is_float(tensor) && qfs_shape_values(&tensor->shape) > 0 &&
           !qfs_text_matches(tensor->name, (const char *const *)request->keep);
}
