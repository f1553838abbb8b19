/* Takes apart what the converter's --fuse-qkv joined, so that the rules need not know of it. */
#include "codec/model/architecture/name_mapper.h"

#include "codec/tensor/rearrange.h"

#include <inttypes.h>

static const struct {
    const char *name;
    const char *rows;
} pieces[] = {{"attn_q", "queries"}, {"attn_k", "keys"}, {"attn_v", "keys"}};

static char *layer_name(uint64_t layer, const char *module, const char *suffix)
{
    return g_strdup_printf("blk.%" PRIu64 ".%s.%s", layer, module, suffix);
}

static bool split(struct qfs_name_mapper *mapper, const struct qfs_tensor *fused,
                  const char *suffix, GError **error)
{
    struct qfs_shape shape = fused->shape;
    uint64_t start = 0;
    uint64_t rows;

    if (!qfs_name_mapper_count(mapper, "queries + 2 * keys", &rows, error))
        return false;
    if (shape.rank == 0 || shape.dims[0] != rows)
        return qfs_fail(error, "it should have %" PRIu64 " rows", rows);
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        g_autofree char *name = layer_name(mapper->layer, pieces[i].name, suffix);

        if (qfs_name_mapper_has(mapper, name))
            return qfs_fail(error, "there is also \"%s\"", name);
        if (!qfs_name_mapper_count(mapper, pieces[i].rows, &shape.dims[0], error))
            return false;

        struct qfs_tensor *piece = qfs_tensor_part(fused, name, start, &shape, error);

        if (!piece)
            return false;
        g_ptr_array_add(mapper->pieces, piece);
        g_hash_table_insert(mapper->stored, piece->name, piece);
        start += qfs_shape_values(&shape);
    }
    return true;
}

static bool split_if_fused(struct qfs_name_mapper *mapper, const char *suffix, GError **error)
{
    g_autofree char *name = layer_name(mapper->layer, "attn_qkv", suffix);
    bool splits = qfs_name_mapper_has(mapper, name);

    if (splits && !qfs_name_mapper_holds(mapper, "splits_qkv", &splits, error))
        return false;
    if (!splits)
        return true;

    const struct qfs_tensor *fused = qfs_name_mapper_take(mapper, name, error);

    return fused && (split(mapper, fused, suffix, error) ||
                     qfs_fail_in(error, "its tensor \"%s\" does not fit: ", name));
}

bool qfs_name_mapper_split_qkv(struct qfs_name_mapper *mapper, GError **error)
{
    uint64_t layers;

    if (!qfs_name_mapper_layers(mapper, "layers", &layers, error))
        return false;
    for (mapper->layer = 0; mapper->layer < layers; mapper->layer++) {
        if (!split_if_fused(mapper, "weight", error) || !split_if_fused(mapper, "bias", error))
            return false;
    }
    mapper->layer = 0;
    return true;
}
