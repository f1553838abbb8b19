/* bitsandbytes' NF4, not nested. */
#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/encode/convention/convention.h"
#include "codec/encode/encoder.h"
#include "codec/kernel/method.h"

static void add_nf4(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    g_autoptr(GString) state = g_string_new(NULL);

    g_string_printf(
        state, "{\"quant_type\": \"nf4\", \"blocksize\": %d, \"dtype\": \"bfloat16\", \"shape\": ",
        QFS_ENCODE_NIBBLE_GROUP);
    qfs_shape_print(&made->from->shape, state);
    g_string_append_c(state, '}');
    made->method = qfs_method_bnb4(QFS_BNB4_NF4, QFS_ENCODE_NIBBLE_GROUP);
    qfs_output_add(draft, made, "", "U8",
                   (struct qfs_shape){2, {qfs_size_divide_up(made->values, 2), 1}}, NULL);
    qfs_output_add(draft, made, ".absmax", "F32",
                   qfs_shape_flat(qfs_size_divide_up(made->values, QFS_ENCODE_NIBBLE_GROUP)), NULL);
    qfs_output_add(draft, made, ".quant_map", "F32",
                   qfs_shape_flat(G_N_ELEMENTS(made->method.settings.levels)),
                   made->method.settings.levels);
    qfs_output_add(draft, made, ".quant_state.bitsandbytes__nf4", "U8", qfs_shape_flat(state->len),
                   state->str);
}

static bool is_module_matrix(const struct qfs_tensor *tensor)
{
    return tensor->shape.rank == 2 && g_str_has_suffix(tensor->name, ".weight");
}

/* bitsandbytes stands in for linear layers only, which a file tells apart by name alone. */
static bool takes(const struct qfs_output_draft *draft, const struct qfs_tensor *tensor)
{
    return is_module_matrix(tensor) && qfs_output_may_be_linear(tensor);
}

static void describe(const struct qfs_output_layout *layout,
                     const struct qfs_output_request *request, cJSON *config)
{
    cJSON *settings = cJSON_AddObjectToObject(config, "quantization_config");
    cJSON *skipped = cJSON_AddArrayToObject(settings, "llm_int8_skip_modules");

    qfs_json_add_text(settings, "quant_method", "bitsandbytes");
    cJSON_AddTrueToObject(settings, "load_in_4bit");
    qfs_json_add_text(settings, "bnb_4bit_quant_type", "nf4");
    qfs_json_add_text(settings, "bnb_4bit_compute_dtype", "bfloat16");
    qfs_json_add_text(settings, "bnb_4bit_quant_storage", "uint8");
    cJSON_AddFalseToObject(settings, "bnb_4bit_use_double_quant");
    /* A head that is tied to the embedding has no tensor. */
    cJSON_AddItemToArray(skipped, cJSON_CreateString("lm_head"));
    for (guint i = 0; i < layout->tensors->len; i++) {
        const struct qfs_output_tensor *tensor =
            &g_array_index(layout->tensors, struct qfs_output_tensor, i);
        g_autofree char *module =
            qfs_text_strip_suffix(tensor->from->name, (const char *const[]){".weight", NULL});

        if (!tensor->is_quantized && is_module_matrix(tensor->from) &&
            !g_str_equal(module, "lm_head"))
            cJSON_AddItemToArray(skipped, cJSON_CreateString(module));
    }
}

const struct qfs_output_convention qfs_output_nf4 = {"nf4", takes, add_nf4, .describe = describe};
