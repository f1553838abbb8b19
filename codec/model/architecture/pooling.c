/* Finds how an embedding model pools, which is no setting of config.json. */
#include "codec/model/architecture/name_mapper.h"

enum {
    /* A folder keeps these in memory. EmbeddingGemma's have 2.4 million values each. */
    DENSE_VALUES_MAX = 1 << 23,
};

static bool take_dense(struct qfs_name_mapper *mapper, GError **error)
{
    GPtrArray *tensors = mapper->tensors;

    mapper->pooling.dense = qfs_tensors_new();
    for (guint i = 0; i < tensors->len;) {
        const struct qfs_tensor *tensor = tensors->pdata[i];

        if (!g_str_equal(tensor->name, QFS_DENSE))
            i++;
        else if (mapper->pooling.mode == QFS_POOLING_NONE)
            return qfs_fail(error, "it has dense modules, and no pooling to go before them");
        else if (qfs_shape_values(&tensor->shape) > DENSE_VALUES_MAX)
            return qfs_fail(error, "its dense modules exceed the limit of %d values each",
                            DENSE_VALUES_MAX);
        else
            g_ptr_array_add(mapper->pooling.dense, g_ptr_array_steal_index(tensors, i));
    }
    return true;
}

bool qfs_name_mapper_find_pooling(struct qfs_name_mapper *mapper, GError **error)
{
    struct qfs_pooling *pooling = &mapper->pooling;
    bool classifies;
    uint64_t mode;

    if (!qfs_name_mapper_count(mapper, "pooling_type", &mode, error) ||
        !qfs_name_mapper_holds(mapper, "classifies", &classifies, error))
        return false;
    if (classifies)
        return true;
    if (mode > QFS_POOLING_LAST)
        return qfs_fail(error,
                        "its \"%s.pooling_type\" has a value that the config of %s cannot express",
                        mapper->keys->architecture, mapper->architecture->class_name);
    pooling->mode = (enum qfs_pooling_mode)mode;
    return take_dense(mapper, error) &&
           (mode == QFS_POOLING_NONE ||
            (qfs_name_mapper_count(mapper, "hidden", &pooling->width, error) &&
             qfs_name_mapper_count(mapper, "context", &pooling->context, error)));
}
