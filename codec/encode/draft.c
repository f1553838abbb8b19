#include "codec/encode/draft.h"

#include "codec/encode/mix.h"
#include "codec/kernel/method.h"

#include <fnmatch.h>

const char *qfs_draft_extension(const char *type)
{
    for (size_t i = 0; qfs_draft_safetensors_type(i); i++) {
        if (g_str_equal(type, qfs_draft_safetensors_type(i)))
            return ".safetensors";
    }
    return qfs_mix_find(type) ? ".gguf" : NULL;
}

char *qfs_draft_types(void)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; qfs_draft_safetensors_type(i); i++)
        g_string_append_printf(text, "%s, ", qfs_draft_safetensors_type(i));
    for (const struct qfs_mix *mix = qfs_mixes; mix->name; mix++)
        g_string_append_printf(text, "%s%s", mix->name, mix[1].name ? ", " : "");
    return g_string_free(text, FALSE);
}

static void literal_clear(void *pointer)
{
    g_bytes_unref(((struct qfs_literal *)pointer)->bytes);
}

struct qfs_draft *qfs_draft_new(const struct qfs_model *model, const GArray *documents,
                                const struct qfs_draft_request *request, GError **error)
{
    g_autoptr(qfs_draft) draft = g_new(struct qfs_draft, 1);

    *draft = (struct qfs_draft){g_array_new(FALSE, FALSE, sizeof(struct qfs_draft_tensor)),
                                g_array_new(FALSE, FALSE, sizeof(struct qfs_literal))};
    g_array_set_clear_func(draft->literals, literal_clear);

    bool ok = qfs_mix_find(request->type) ? qfs_draft_gguf(draft, model, documents, request, error)
                                          : qfs_draft_safetensors(draft, model, request, error);

    return ok ? g_steal_pointer(&draft) : NULL;
}

void qfs_draft_free(struct qfs_draft *draft)
{
    g_array_unref(draft->tensors);
    g_array_unref(draft->literals);
    g_free(draft);
}

struct qfs_draft_tensor qfs_draft_tensor_as(const struct qfs_tensor *tensor,
                                            const struct qfs_dtype *type)
{
    struct qfs_draft_tensor made = {tensor, type->name, .values = qfs_shape_values(&tensor->shape)};

    made.is_copied =
        type->class == QFS_DTYPE_EXACT || !qfs_method_for_type(type->name, &made.method);
    return made;
}

bool qfs_name_matches(const char *name, const char *const *globs)
{
    for (; globs && *globs; globs++) {
        if (fnmatch(*globs, name, 0) == 0)
            return true;
    }
    return false;
}

bool qfs_draft_may_quantize(const struct qfs_tensor *tensor,
                            const struct qfs_draft_request *request)
{
    return tensor->type->class == QFS_DTYPE_FLOAT && qfs_shape_values(&tensor->shape) > 0 &&
           !qfs_name_matches(tensor->name, (const char *const *)request->keep);
}
