/* Takes apart what the converter's --fuse-qkv joined, so that the rules need not know of it. */
#include "codec/model/architecture/name_mapper.h"

#include "codec/tensor/rearrange.h"

#include <inttypes.h>

static const struct {
    const char *name;
    enum qfs_dim rows;
} pieces[] = {{"attn_q", QUERIES}, {"attn_k", KEYS}, {"attn_v", KEYS}};

static char *layer_name(uint64_t layer, const char *module, const char *suffix)
{
    return g_strdup_printf("blk.%" PRIu64 ".%s.%s", layer, module, suffix);
}

static bool split(struct qfs_name_mapper *mapper, const struct qfs_tensor *fused, uint64_t layer,
                  const char *suffix, GError **error)
{
    struct qfs_shape shape = fused->shape;
    uint64_t start = 0;

    if (shape.rank == 0 || shape.dims[0] != mapper->dims[QUERIES_KEYS_VALUES])
        return qfs_fail(error, "it should have %" PRIu64 " rows",
                        mapper->dims[QUERIES_KEYS_VALUES]);
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        g_autofree char *name = layer_name(layer, pieces[i].name, suffix);

        if (qfs_name_mapper_has(mapper, name))
            return qfs_fail(error, "there is also \"%s\"", name);
        shape.dims[0] = mapper->dims[pieces[i].rows];

        struct qfs_tensor *piece = qfs_tensor_part(fused, name, start, &shape, error);

        if (!piece)
            return false;
        g_ptr_array_add(mapper->pieces, piece);
        g_hash_table_insert(mapper->stored, piece->name, piece);
        start += qfs_shape_values(&shape);
    }
    return true;
}

static bool split_each(struct qfs_name_mapper *mapper, const char *suffix, GError **error)
{
    for (uint64_t layer = 0;; layer++) {
        g_autofree char *name = layer_name(layer, "attn_qkv", suffix);

        if (!qfs_name_mapper_has(mapper, name))
            return true;

        const struct qfs_tensor *fused = qfs_name_mapper_take(mapper, name, error);

        if (!fused)
            return false;
        if (!split(mapper, fused, layer, suffix, error))
            return qfs_fail_in(error, "its tensor \"%s\" does not fit: ", name);
    }
}

bool qfs_name_mapper_split_qkv(struct qfs_name_mapper *mapper, GError **error)
{
    return mapper->architecture->keeps_qkv_fused ||
           (split_each(mapper, "weight", error) && split_each(mapper, "bias", error));
}
