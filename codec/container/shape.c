#include "codec/container/shape.h"

#include "codec/base/size.h"

#include <inttypes.h>

bool qfs_shape_append(struct qfs_shape *shape, uint64_t dim, GError **error)
{
    if (shape->rank == QFS_RANK_MAX)
        return qfs_fail(error, "it has more dimensions than the limit of %d", QFS_RANK_MAX);
    if (dim > INT64_MAX)
        return qfs_fail(error, "its shape has a negative or overflowing dimension");
    shape->dims[shape->rank++] = dim;
    return true;
}

bool qfs_shape_from_json(struct qfs_shape *shape, const cJSON *list, GError **error)
{
    shape->rank = 0;
    if (!cJSON_IsArray(list))
        return qfs_fail(error, "its shape is missing or not a list");
    for (const cJSON *item = list->child; item; item = item->next) {
        uint64_t dim;

        if (!qfs_json_count(item, &dim))
            return qfs_fail(error, "its shape has a negative, fractional or overflowing dimension");
        if (!qfs_shape_append(shape, dim, error))
            return false;
    }
    return true;
}

uint64_t qfs_shape_values(const struct qfs_shape *shape)
{
    uint64_t values = 1;

    for (uint32_t i = 0; i < shape->rank; i++)
        values = qfs_size_multiply(values, shape->dims[i]);
    return values;
}

void qfs_shape_print(const struct qfs_shape *shape, GString *text)
{
    g_string_append_c(text, '[');
    for (uint32_t i = 0; i < shape->rank; i++)
        g_string_append_printf(text, "%s%" PRIu64, i ? "," : "", shape->dims[i]);
    g_string_append_c(text, ']');
}
