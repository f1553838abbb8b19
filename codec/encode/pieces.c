#include "codec/encode/pieces.h"

#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/container/safetensors.h"

/* A stored tensor: literal bytes, or an operand of one of the layout's tensors. */
struct piece {
    char *name;
    const struct qfs_dtype *type;
    struct qfs_shape shape;
    GBytes *bytes;
    guint tensor, operand;
};

static void piece_clear(void *pointer)
{
    struct piece *piece = pointer;

    g_free(piece->name);
    g_clear_pointer(&piece->bytes, g_bytes_unref);
}

GArray *qfs_output_pieces_new(void)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct piece));

    g_array_set_clear_func(all, piece_clear);
    return all;
}

void qfs_output_pieces_add(struct qfs_output_pieces *pieces, const char *stem, const char *suffix,
                           const char *type, struct qfs_shape shape, const void *bytes)
{
    struct piece piece = {g_strconcat(stem, suffix, NULL), qfs_dtype_by_name(type), shape, NULL,
                          pieces->tensor};

    if (bytes)
        piece.bytes = g_bytes_new(bytes, qfs_shape_values(&shape) * piece.type->block_bytes);
    else
        piece.operand = pieces->operands++;
    g_array_append_val(pieces->all, piece);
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

bool qfs_output_pieces_place(GArray *pieces, GHashTable *metadata, struct qfs_output_layout *layout,
                             GError **error)
{
    if (!check_names(pieces, error))
        return false;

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
