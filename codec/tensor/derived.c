#include "codec/tensor/derived.h"

#include "codec/base/size.h"
#include "codec/tensor/gather.h"

#include <string.h>

uint64_t qfs_serial_new(void)
{
    static _Atomic uint64_t last;

    return ++last;
}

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

uint64_t qfs_derived_cached_rows(const struct qfs_derived *derived, uint64_t most_bytes)
{
    uint64_t granule = MAX(derived->granule, 1);
    uint64_t granule_bytes = granule * derived->row_bytes;
    uint64_t most =
        MIN(qfs_size_divide_up(derived->cached_bytes, granule_bytes), most_bytes / granule_bytes);

    return most ? qfs_size_even_share(qfs_size_divide_up(derived->rows, granule), most) * granule
                : 0;
}

bool qfs_place_read(const struct qfs_place *place, void *buffer, size_t size, uint64_t offset,
                    GError **error)
{
    return qfs_place_read_strip(place, buffer, size, offset, size, 1, error);
}

bool qfs_place_read_strip(const struct qfs_place *place, void *buffer, size_t size, uint64_t offset,
                          uint64_t stride, uint64_t count, GError **error)
{
    return qfs_place_read_spaced(place, buffer, size, size, offset, stride, count, error);
}

bool qfs_place_read_spaced(const struct qfs_place *place, void *buffer, size_t pitch, size_t size,
                           uint64_t offset, uint64_t stride, uint64_t count, GError **error)
{
    struct qfs_gathering gathering = {.read = qfs_gathering_from_source,
                                      .from = place->source,
                                      .output = buffer,
                                      .padding = pitch - size};

    if (count > 0 && offset + (count - 1) * stride + size > place->size)
        return qfs_fail(error, "%s: a tensor is shorter than its layout needs",
                        place->source->path);
    if (stride == size && pitch == size)
        return qfs_source_read(place->source, buffer, size * count, place->offset + offset, error);
    for (uint64_t i = 0; i < count; i++) {
        if (!qfs_gathering_add(&gathering, place->offset + offset + i * stride, size, error))
            return false;
    }
    return qfs_gathering_flush(&gathering, error);
}
