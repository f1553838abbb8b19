#include "codec/scheme/convention/described/table.h"

#include "codec/tensor/derived.h"
#include "codec/tensor/numbers.h"

#include <string.h>

struct qfs_window qfs_window_at(uint64_t at, uint64_t end, uint64_t columns)
{
    uint64_t room = MIN(end - at, QFS_WINDOW_VALUES_MAX);
    uint64_t column = at % columns;

    if (column == 0 && columns <= room)
        return (struct qfs_window){at / columns, 0, room / columns, columns};
    return (struct qfs_window){at / columns, column, 1, MIN(columns - column, room)};
}

struct qfs_window qfs_window_of_groups(struct qfs_window window, uint64_t group)
{
    uint64_t first = window.column / group;
    uint64_t last = (window.column + window.columns - 1) / group;

    return (struct qfs_window){window.row, first, window.rows, last + 1 - first};
}

bool qfs_table_read(const struct qfs_table *table, struct qfs_window window, void *entries,
                    GError **error)
{
    size_t width = table->type->block_bytes;
    size_t size = window.columns * width;

    if (!qfs_place_read_strip(&table->place, entries, size,
                              (window.row * table->stride + window.column) * width,
                              table->stride * width, table->stride ? window.rows : 1, error))
        return false;
    for (size_t row = 1; table->stride == 0 && row < window.rows; row++)
        memcpy((char *)entries + row * size, entries, size);
    return true;
}

bool qfs_table_read_floats(const struct qfs_table *table, struct qfs_window window, float *floats,
                           GError **error)
{
    if (qfs_dtype_is(table->type, "F32"))
        return qfs_table_read(table, window, floats, error);

    g_autofree void *entries = g_malloc(qfs_window_size(window) * table->type->block_bytes);

    return qfs_table_read(table, window, entries, error) &&
           qfs_numbers_to_floats(table->type, entries, qfs_window_size(window), floats);
}

/* Whether none is above `last`. Negative numbers are taken as unsigned, and so as too large. */
#define INDEX_READER(bits)                                                                       \
    static bool take_##bits(const uint##bits##_t *restrict entries, size_t count, uint32_t last, \
                            uint32_t *restrict indices)                                          \
    {                                                                                            \
        uint##bits##_t excess = 0;                                                               \
        for (size_t i = 0; i < count; i++)                                                       \
            excess |= entries[i] > (uint##bits##_t)last;                                         \
        for (size_t i = 0; indices && i < count; i++)                                            \
            indices[i] = (uint32_t)entries[i];                                                   \
        return !excess;                                                                          \
    }
INDEX_READER(8)
INDEX_READER(16)
INDEX_READER(32)
INDEX_READER(64)

static bool take(const void *entries, size_t width, size_t count, uint32_t last, uint32_t *indices)
{
    switch (width) {
    case 1:
        return take_8(entries, count, last, indices);
    case 2:
        return take_16(entries, count, last, indices);
    case 4:
        return take_32(entries, count, last, indices);
    default:
        return take_64(entries, count, last, indices);
    }
}

static bool is_signed(const struct qfs_dtype *type)
{
    return type->name[0] == 'I';
}

static uint64_t largest_of(const struct qfs_dtype *type)
{
    return UINT64_MAX >> (64 - 8 * type->block_bytes + is_signed(type));
}

bool qfs_table_read_integers(const struct qfs_table *table, struct qfs_window window,
                             uint64_t *integers, GError **error)
{
    size_t width = table->type->block_bytes;
    uint64_t sign = is_signed(table->type) ? largest_of(table->type) + 1 : 0;

    if (!qfs_table_read(table, window, integers, error))
        return false;
    /* From the last, so that each is widened before another overwrites it. */
    for (size_t i = qfs_window_size(window); width < sizeof *integers && i-- > 0;) {
        uint64_t bits = 0;

        memcpy(&bits, (char *)integers + i * width, width);
        integers[i] = (bits ^ sign) - sign;
    }
    return true;
}

bool qfs_table_read_bytes(const struct qfs_table *table, struct qfs_window window, uint8_t *bytes,
                          GError **error)
{
    size_t width = table->type->block_bytes;
    size_t count = qfs_window_size(window);

    if (width == 1)
        return qfs_table_read(table, window, bytes, error);

    g_autofree uint8_t *entries = g_malloc(count * width);

    if (!qfs_table_read(table, window, entries, error))
        return false;
    for (size_t i = 0; i < count; i++)
        bytes[i] = entries[i * width];
    return true;
}

bool qfs_table_read_indices(const struct qfs_table *table, struct qfs_window window, uint32_t count,
                            uint32_t *indices, GError **error)
{
    size_t width = table->type->block_bytes;
    size_t size = qfs_window_size(window);
    uint32_t last = (uint32_t)MIN(count - 1, largest_of(table->type));
    g_autofree void *entries = g_malloc(size * width);

    if (!qfs_table_read(table, window, entries, error))
        return false;
    return take(entries, width, size, last, indices) ||
           qfs_fail(error, "an index is out of the range 0 to %u", count - 1);
}

bool qfs_table_check_indices(const struct qfs_table *table, struct qfs_window whole, uint32_t count,
                             GError **error)
{
    uint64_t end = (whole.row + whole.rows) * whole.columns;

    if (!is_signed(table->type) && largest_of(table->type) < count)
        return true;
    for (uint64_t at = whole.row * whole.columns; at < end;) {
        struct qfs_window window = qfs_window_at(at, end, whole.columns);

        if (!qfs_table_read_indices(table, window, count, NULL, error))
            return false;
        at += qfs_window_size(window);
    }
    return true;
}
