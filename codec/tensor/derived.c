#include "codec/tensor/derived.h"

#include "codec/base/size.h"
#include "codec/tensor/gather.h"

#include <string.h>

bool qfs_derived_read(const struct qfs_derived *derived, void *buffer, size_t size, uint64_t offset,
                      GError **error)
{
    uint64_t granule = MAX(derived->granule, 1);
    uint64_t first = offset / derived->row_bytes / granule * granule;
    uint64_t end =
        MIN(qfs_size_round_up(qfs_size_divide_up(offset + size, derived->row_bytes), granule),
            derived->rows);

    if ((end - first) * derived->row_bytes == size)
        return derived->derive(derived, first, end - first, buffer, error);

    g_autofree char *rows = g_malloc((end - first) * derived->row_bytes);

    return derived->derive(derived, first, end - first, rows, error) &&
           memcpy(buffer, rows + (offset - first * derived->row_bytes), size);
}

uint64_t qfs_derived_stage_rows(const struct qfs_derived *derived)
{
    uint64_t granule = MAX(derived->granule, 1);
    uint64_t bytes = derived->is_bulky ? QFS_BULKY_STAGE_BYTES : QFS_STAGE_BYTES;

    return bytes / derived->row_bytes / granule * granule;
}

bool qfs_place_read(const struct qfs_place *place, void *buffer, size_t size, uint64_t offset,
                    GError **error)
{
    return qfs_place_read_strip(place, buffer, size, offset, size, 1, error);
}

bool qfs_place_read_strip(const struct qfs_place *place, void *buffer, size_t size, uint64_t offset,
                          uint64_t stride, uint64_t count, GError **error)
{
    struct qfs_gathering gathering = {
        .read = qfs_gathering_from_source, .from = place->source, .output = buffer};

    if (count > 0 && offset + (count - 1) * stride + size > place->size)
        return qfs_fail(error, "%s: a tensor is shorter than its layout needs",
                        place->source->path);
    if (stride == size)
        return qfs_source_read(place->source, buffer, size * count, place->offset + offset, error);
    for (uint64_t i = 0; i < count; i++) {
        if (!qfs_gathering_add(&gathering, place->offset + offset + i * stride, size, error))
            return false;
    }
    return qfs_gathering_flush(&gathering, error);
}
