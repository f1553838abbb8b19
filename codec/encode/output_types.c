#include "codec/encode/output_types.h"

#include "codec/encode/gguf.h"
#include "codec/encode/mix.h"
#include "codec/encode/safetensors.h"

const char *qfs_output_extension(const char *type)
{
    for (size_t i = 0; qfs_output_safetensors_type(i); i++) {
        if (g_str_equal(type, qfs_output_safetensors_type(i)))
            return ".safetensors";
    }
    return qfs_mix_find(type) ? ".gguf" : NULL;
}

char *qfs_output_types(void)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; qfs_output_safetensors_type(i); i++)
        g_string_append_printf(text, "%s, ", qfs_output_safetensors_type(i));
    for (const struct qfs_mix *mix = qfs_mixes; mix->name; mix++)
        g_string_append_printf(text, "%s%s", mix->name, mix[1].name ? ", " : "");
    return g_string_free(text, FALSE);
}

struct qfs_output_layout *qfs_output_lay_out(const struct qfs_model *model, const GArray *documents,
                                             const struct qfs_output_request *request,
                                             GError **error)
{
    g_autoptr(qfs_output_layout) layout = qfs_output_layout_new();
    bool ok = qfs_mix_find(request->type)
                  ? qfs_output_layout_gguf(layout, model, documents, request, error)
                  : qfs_output_layout_safetensors(layout, model, documents, request, error);

    return ok ? g_steal_pointer(&layout) : NULL;
}
