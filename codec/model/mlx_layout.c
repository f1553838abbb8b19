/* mlx-lm and its relatives rearrange some models as they convert them, and record nothing of it. */
#include "codec/model/mapping.h"

#include <string.h>

static bool is_mlx(const struct qfs_tensor *tensor)
{
    return g_str_has_prefix(tensor->format, "MLX");
}

/* How a tensor differs from Hugging Face's, or NULL if it is not known to. */
static const char *difference(const struct qfs_tensor *tensor)
{
    if (strstr(tensor->name, ".switch_mlp.") || (is_mlx(tensor) && tensor->shape.rank > 2))
        return "stacks matrices, such as experts";
    if (g_str_has_prefix(tensor->name, "model.h.") && strstr(tensor->name, ".c_attn.weight"))
        return "is transposed";
    if (tensor->shape.rank > 2 &&
        (strstr(tensor->name, "conv") || strstr(tensor->name, "patch_embed")))
        return "has a convolution's channels last";
    return NULL;
}

void qfs_mapping_note_mlx_layout(struct qfs_model *model)
{
    const struct qfs_tensor *odd = NULL;
    bool has_mlx = false;

    for (guint i = 0; i < model->tensors->len; i++) {
        const struct qfs_tensor *tensor = model->tensors->pdata[i];

        has_mlx |= is_mlx(tensor);
        if (!odd && difference(tensor))
            odd = tensor;
    }
    if (!has_mlx || !odd)
        return;
    model->unloadable = g_strdup_printf("its tensor \"%s\" %s", odd->name, difference(odd));
    qfs_model_note(model, "it keeps MLX's layout, since %s", model->unloadable);
}
