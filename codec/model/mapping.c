#include "codec/model/mapping.h"

#include "codec/container/gguf_field.h"
#include "codec/model/adapter/adapter.h"
#include "codec/model/architecture/architecture.h"
#include "codec/model/folder/carried.h"
#include "codec/model/layout/moshi.h"
#include "codec/model/layout/restore.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

static const struct {
    qfs_mapping_fn *map;
    const char *kept; /* unless NULL: what a failure leaves, which no loader knows */
} mappings[] = {
    {qfs_mapping_carried},
    {qfs_mapping_moshi, "MLX's tensor names"},
    {qfs_mapping_adapter},
    {qfs_mapping_architecture},
    {qfs_layout_restore, "its quantizer's layout"},
};

/* Other converters, such as those for diffusion models, keep the original's names. */
static bool is_named_by_llama_cpp(const char *name)
{
    return g_str_has_prefix(name, "blk.") || strstr(name, ".blk.") || strstr(name, "_embd.") ||
           g_str_has_prefix(name, "output_norm.") || g_str_has_prefix(name, "mm.");
}

static bool has_llama_cpp_names(const struct qfs_model *model)
{
    for (guint i = 0; model->container->type == &qfs_gguf && i < model->tensors->len; i++) {
        if (is_named_by_llama_cpp(((const struct qfs_tensor *)model->tensors->pdata[i])->name))
            return true;
    }
    return false;
}

static bool try_mappings(struct qfs_model *model, GError **error)
{
    g_autoptr(GPtrArray) stored = g_ptr_array_ref(model->tensors);
    g_autoptr(GError) failure = NULL;
    size_t tried = 0;

    while (tried < G_N_ELEMENTS(mappings) && model->tensors == stored && !failure)
        mappings[tried++].map(model, &failure);
    model->needs_view |= model->tensors != stored;
    if (!failure)
        return true;
    if (failure->code != QFS_EINVALID) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    qfs_model_note(model, "it keeps %s, since %s",
                   model->container->type == &qfs_gguf ? "GGUF's tensor names and has no config"
                                                       : mappings[tried - 1].kept,
                   failure->message);
    if (mappings[tried - 1].kept || has_llama_cpp_names(model))
        model->unloadable = g_strdup(failure->message);
    return true;
}

static bool restore_shape(const struct qfs_container *container, const char *key,
                          struct qfs_tensor *tensor, GError **error)
{
    g_autoptr(GArray) dims = qfs_gguf_numbers(container, key, error);
    struct qfs_shape shape = {0};

    for (guint i = 0; dims && i < dims->len; i++) {
        double dim = g_array_index(dims, double, i);

        if (!(dim >= 0 && dim <= INT32_MAX))
            return qfs_fail(error, "its \"%s\" is not a shape", key);
        if (!qfs_shape_append(&shape, (uint64_t)dim, error))
            return false;
    }
    return dims && qfs_tensor_reshape(tensor, &shape, error);
}

/* Gives tensors the shapes that ComfyUI's converter recorded before it flattened them. */
static bool restore_shapes(struct qfs_model *model, GError **error)
{
    for (guint i = 0; i < model->tensors->len; i++) {
        struct qfs_tensor *tensor = model->tensors->pdata[i];
        g_autofree char *key = g_strconcat("comfy.gguf.orig_shape.", tensor->name, NULL);

        if (qfs_gguf_has(model->container, key) &&
            !restore_shape(model->container, key, tensor, error))
            return qfs_fail_in(error, "tensor \"%s\": ", tensor->name);
    }
    return true;
}

bool qfs_mapping_apply(struct qfs_model *model, struct qfs_model_options options, GError **error)
{
    if (model->container->type == &qfs_gguf && !restore_shapes(model, error))
        return false;
    return options.raw_names || try_mappings(model, error);
}
