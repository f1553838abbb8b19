#include "codec/encode/safetensors.h"

#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/container/safetensors.h"
#include "codec/encode/encoder.h"
#include "codec/kernel/method.h"

#include <string.h>

enum {
    PERSONAPLEX_VALUES_MIN = 1024,
};

/* A stored tensor: literal bytes, or an operand of one of the layout's tensors. */
struct piece {
    char *name;
    const struct qfs_dtype *type;
    struct qfs_shape shape;
    GBytes *bytes;
    guint tensor, operand;
};

struct pieces {
    GArray *all;
    const struct qfs_tensor *tensor; /* that is being added */
    guint index;
    guint operands;
};

static void piece_clear(void *pointer)
{
    struct piece *piece = pointer;

    g_free(piece->name);
    g_clear_pointer(&piece->bytes, g_bytes_unref);
}

/* With no `bytes`, it is the next operand. */
static void add(struct pieces *pieces, const char *suffix, const char *type, struct qfs_shape shape,
                const void *bytes)
{
    struct piece piece = {g_strconcat(pieces->tensor->name, suffix, NULL), qfs_dtype_by_name(type),
                          shape, NULL, pieces->index};

    if (bytes)
        piece.bytes = g_bytes_new(bytes, qfs_shape_values(&shape) * piece.type->block_bytes);
    else
        piece.operand = pieces->operands++;
    g_array_append_val(pieces->all, piece);
}

static struct qfs_shape flat(uint64_t count)
{
    return (struct qfs_shape){1, {count}};
}

static void add_shape(struct pieces *pieces, const char *shape_suffix, const char *count_suffix)
{
    const struct qfs_shape *shape = &pieces->tensor->shape;

    add(pieces, shape_suffix, "I64", flat(shape->rank), shape->dims);
    add(pieces, count_suffix, "I64", flat(1), &(uint64_t){qfs_shape_values(shape)});
}

static void add_int4(struct pieces *pieces, struct qfs_output_tensor *made)
{
    made->method = qfs_method_int4(QFS_ENCODE_NIBBLE_GROUP);
    made->values = qfs_size_round_up(made->values, QFS_ENCODE_NIBBLE_GROUP);
    add(pieces, "", "U8", flat(made->values / 2), NULL);
    add(pieces, ".__scales__", "F16", flat(made->values / QFS_ENCODE_NIBBLE_GROUP), NULL);
    add_shape(pieces, ".__shape__", ".__numel__");
}

static void add_turbo2bit(struct pieces *pieces, struct qfs_output_tensor *made)
{
    const uint64_t group = QFS_ENCODE_TURBO2_GROUP;

    made->method = qfs_method_turbo2(QFS_ENCODE_TURBO2_GROUP, QFS_ENCODE_TURBO2_GROUP);
    made->values = qfs_size_round_up(made->values, group);
    add(pieces, ".packed", "U8", flat(made->values / 4), NULL);
    add(pieces, ".scales", "F16", flat(made->values / group), NULL);
    add(pieces, ".gs", "I64", flat(1), &group);
    add(pieces, ".np2", "I64", flat(1), &group);
    add_shape(pieces, ".shape", ".numel");
}

static void add_nf4(struct pieces *pieces, struct qfs_output_tensor *made)
{
    g_autoptr(GString) state = g_string_new(NULL);

    g_string_printf(
        state, "{\"quant_type\": \"nf4\", \"blocksize\": %d, \"dtype\": \"bfloat16\", \"shape\": ",
        QFS_ENCODE_NIBBLE_GROUP);
    qfs_shape_print(&pieces->tensor->shape, state);
    g_string_append_c(state, '}');
    made->method = qfs_method_bnb4(QFS_BNB4_NF4, QFS_ENCODE_NIBBLE_GROUP);
    add(pieces, "", "U8", (struct qfs_shape){2, {qfs_size_divide_up(made->values, 2), 1}}, NULL);
    add(pieces, ".absmax", "F32", flat(qfs_size_divide_up(made->values, QFS_ENCODE_NIBBLE_GROUP)),
        NULL);
    add(pieces, ".quant_map", "F32", flat(G_N_ELEMENTS(made->method.settings.levels)),
        made->method.settings.levels);
    add(pieces, ".quant_state.bitsandbytes__nf4", "U8", flat(state->len), state->str);
}

static bool personaplex_takes(const struct qfs_tensor *tensor)
{
    static const char *const spared[] = {"*norm*",         "*bias*", "*embed*",
                                         "*positional*",   "*rope*", "*depformer_emb*",
                                         "*depformer_in*", NULL};

    return tensor->shape.rank >= 2 && qfs_shape_values(&tensor->shape) >= PERSONAPLEX_VALUES_MIN &&
           !qfs_text_matches(tensor->name, spared);
}

static bool is_module_matrix(const struct qfs_tensor *tensor)
{
    return tensor->shape.rank == 2 && g_str_has_suffix(tensor->name, ".weight");
}

/* bitsandbytes stands in for linear layers only, which a file tells apart by name alone. */
static bool bitsandbytes_takes(const struct qfs_tensor *tensor)
{
    static const char *const spared[] = {
        "*norm*",        "*embed*",    "*embd*",     "*emb.*",     "*wte.*",
        "*wpe.*",        "shared.*",   "*.shared.*", "*lm_head.*", "*attention_bias.*",
        "*.gate.weight", "*.router.*", NULL};

    return is_module_matrix(tensor) && !qfs_text_matches(tensor->name, spared);
}

static const struct convention {
    const char *name;
    bool (*takes)(const struct qfs_tensor *tensor);
    void (*add)(struct pieces *pieces, struct qfs_output_tensor *made);
} conventions[] = {
    {"int4", personaplex_takes, add_int4},
    {"turbo2bit", personaplex_takes, add_turbo2bit},
    {"nf4", bitsandbytes_takes, add_nf4},
};

const char *qfs_output_safetensors_type(size_t index)
{
    return index < G_N_ELEMENTS(conventions) ? conventions[index].name : NULL;
}

/* What is not quantized stays F16, or has the type that it has in the source's view. */
static void add_tensor(struct qfs_output_layout *layout, struct pieces *pieces,
                       const struct convention *convention,
                       const struct qfs_output_request *request)
{
    const struct qfs_tensor *tensor = pieces->tensor;
    struct qfs_output_tensor made = qfs_output_tensor_as(
        tensor, g_str_equal(tensor->format, "F16") ? qfs_dtype_by_name("F16")
                                                   : qfs_tensor_type(tensor, QFS_OUTPUT_BF16));

    made.is_quantized = qfs_output_may_quantize(tensor, request) && convention->takes(tensor);
    if (made.is_quantized) {
        made.format = convention->name;
        convention->add(pieces, &made);
    } else {
        add(pieces, "", made.format, tensor->shape, NULL);
    }
    g_array_append_val(layout->tensors, made);
}

/* Wider types first, so that every value is aligned. */
static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;

    return (int)b->type->block_bytes - (int)a->type->block_bytes;
}

static bool check_names(const GArray *pieces, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new(qfs_text_hash, g_str_equal);

    for (guint i = 0; i < pieces->len; i++) {
        char *name = g_array_index(pieces, struct piece, i).name;

        if (!g_hash_table_add(names, name))
            return qfs_fail(error, "tensor \"%s\": the convention needs this name for a companion",
                            name);
    }
    return true;
}

static uint64_t piece_size(const struct piece *piece)
{
    return qfs_size_multiply(qfs_shape_values(&piece->shape), piece->type->block_bytes);
}

static bool place(struct qfs_output_layout *layout, GArray *pieces, GHashTable *metadata,
                  GError **error)
{
    struct qfs_safetensors_writer writer = qfs_safetensors_begin(metadata);

    g_array_sort(pieces, compare_pieces);
    for (guint i = 0; i < pieces->len; i++) {
        const struct piece *piece = &g_array_index(pieces, struct piece, i);

        qfs_safetensors_add(&writer, piece->name, piece->type, &piece->shape, piece_size(piece));
    }

    GBytes *header = qfs_safetensors_end(&writer, error);

    if (!header)
        return false;
    g_array_append_vals(layout->literals, &(struct qfs_literal){0, header}, 1);
    layout->size = g_bytes_get_size(header);
    for (guint i = 0; i < pieces->len; i++) {
        const struct piece *piece = &g_array_index(pieces, struct piece, i);

        if (piece->bytes)
            g_array_append_vals(layout->literals,
                                &(struct qfs_literal){layout->size, g_bytes_ref(piece->bytes)}, 1);
        else
            g_array_index(layout->tensors, struct qfs_output_tensor, piece->tensor)
                .offsets[piece->operand] = layout->size;
        layout->size += piece_size(piece);
    }
    return true;
}

bool qfs_output_layout_safetensors(struct qfs_output_layout *layout, const struct qfs_model *model,
                                   const struct qfs_output_request *request, GError **error)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct piece));
    const struct convention *convention = conventions;

    while (!g_str_equal(convention->name, request->type))
        convention++;
    g_array_set_clear_func(all, piece_clear);
    for (guint i = 0; i < model->tensors->len; i++)
        add_tensor(layout, &(struct pieces){all, model->tensors->pdata[i], i}, convention, request);
    return check_names(all, error) && place(layout, all, model->metadata, error);
}

void qfs_output_layout_describe(const struct qfs_output_layout *layout,
                                const struct qfs_output_request *request, cJSON *config)
{
    if (!g_str_equal(request->type, "nf4"))
        return;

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
