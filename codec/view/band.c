#include "codec/view/band.h"

#include "codec/base/size.h"

#include <string.h>

enum {
    TILE = 8,
    LINE = 32, /* values in a cache line */
    COLUMNS_AHEAD = 32,
};

typedef uint16_t lane __attribute__((vector_size(TILE * sizeof(uint16_t))));

/* The bytes in a row of the transposed matrix, which is one stored column. */
static uint64_t column_size(const struct qfs_extent *extent)
{
    return extent->size / extent->recipe->transposed_from;
}

static struct qfs_band band_of(const struct qfs_extent *extent, uint64_t first, uint64_t end)
{
    const struct qfs_recipe *recipe = extent->recipe;
    uint64_t width = MIN(end, recipe->transposed_from) - first;
    struct qfs_band band = {
        {extent->offset + first * column_size(extent), width * column_size(extent)},
        width,
        column_size(extent) / sizeof(uint16_t),
        qfs_recipe_strands(recipe)};

    for (size_t i = 0; i < band.strands; i++) {
        band.strips[i] = (struct qfs_recipe){.method = recipe[i].method,
                                             .first = recipe[i].first + first,
                                             .values = width * band.height / band.strands,
                                             .rows = {width, recipe->transposed_from}};
        memcpy(band.strips[i].operands, recipe[i].operands, sizeof recipe->operands);
    }
    return band;
}

struct qfs_band qfs_band_at(const struct qfs_extent *extent, uint64_t offset)
{
    uint64_t step = qfs_recipe_band_step(extent->recipe);
    uint64_t widest =
        MIN(QFS_BAND_BYTES_MAX / column_size(extent), MAX(QFS_JOB_VALUES_MAX / TILE, step));
    uint64_t width = widest / step * step;
    uint64_t first = (offset - extent->offset) / column_size(extent) / width * width;

    return band_of(extent, first, first + width);
}

struct qfs_band qfs_band_trim(const struct qfs_extent *extent, uint64_t start, uint64_t end)
{
    uint64_t step = qfs_recipe_band_step(extent->recipe);

    return band_of(
        extent, (start - extent->offset) / column_size(extent) / step * step,
        qfs_size_round_up(qfs_size_divide_up(end - extent->offset, column_size(extent)), step));
}

/* Three perfect shuffles of eight rows transpose them. Compilers know each as one instruction. */
static inline void transpose_tile(const uint16_t *from, const size_t *starts, uint16_t *to,
                                  size_t to_stride)
{
    lane rows[TILE];

    for (size_t i = 0; i < TILE; i++)
        memcpy(&rows[i], from + starts[i], sizeof *rows);
    for (int round = 0; round < 3; round++) {
        lane mixed[TILE];

        for (size_t i = 0; i < TILE / 2; i++) {
            lane a = rows[i];
            lane b = rows[i + TILE / 2];

            mixed[2 * i] = (lane){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
            mixed[2 * i + 1] = (lane){a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
        }
        memcpy(rows, mixed, sizeof rows);
    }
    for (size_t i = 0; i < TILE; i++)
        memcpy(to + i * to_stride, &rows[i], sizeof *rows);
}

static size_t row_start(const struct qfs_band *band, size_t row, size_t count)
{
    return (band->strands == 1 ? row : row / 2 + row % 2 * (count / 2)) * band->width;
}

void qfs_band_place(const struct qfs_band *band, const uint16_t *rows, size_t first, size_t count,
                    uint16_t *output)
{
    size_t width = band->width;
    size_t height = band->height;
    size_t tiled_width = width / TILE * TILE;
    size_t tiled_count = count / TILE * TILE;
    size_t starts[TILE];

    for (size_t i = 0; i < TILE; i++)
        starts[i] = row_start(band, i, count);
    output += first;
    for (size_t column = 0; column < tiled_width; column += TILE) {
        /* Each column lands far from the last, where the processor would not think to look. */
        for (size_t next = column + COLUMNS_AHEAD; next < MIN(column + COLUMNS_AHEAD + TILE, width);
             next++) {
            for (size_t row = 0; row < count; row += LINE)
                __builtin_prefetch(output + next * height + row, 1);
        }
        for (size_t row = 0; row < tiled_count; row += TILE)
            transpose_tile(rows + row_start(band, row, count) + column, starts,
                           output + column * height + row, height);
    }
    for (size_t row = 0; row < count; row++) {
        for (size_t column = row < tiled_count ? tiled_width : 0; column < width; column++)
            output[column * height + row] = rows[row_start(band, row, count) + column];
    }
}
