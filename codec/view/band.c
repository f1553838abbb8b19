#include "codec/view/band.h"

#include <string.h>

enum {
    TILE = 8,
    USUAL_VALUES = 256 << 10,
    WIDTH_MIN = 128,
};

typedef uint16_t lane __attribute__((vector_size(TILE * sizeof(uint16_t))));

/* Small enough for the processor's cache, unless its strips would be too narrow to copy quickly. */
static uint64_t band_width(uint64_t step, uint64_t height)
{
    uint64_t wanted = CLAMP(USUAL_VALUES / height, WIDTH_MIN, QFS_JOB_VALUES_MAX / TILE);

    return MAX(MIN(wanted, QFS_BAND_VALUES_MAX / height) / step, 1) * step;
}

/* Narrows a half to the band's columns, from `first` on, where most bands are `usual` wide. */
static void cut_strip(struct qfs_band *band, size_t half, const struct qfs_recipe *whole,
                      uint64_t first, uint64_t usual, uint64_t serial)
{
    struct qfs_recipe *strip = &band->strips[half];

    strip->first = first * band->height / band->halves;
    strip->values = band->width * band->height / band->halves;
    for (int i = 0; i < QFS_OPERANDS_MAX; i++) {
        if (whole->method.rates[i].values) {
            band->operands[half][i] = qfs_strips_make(whole, i, usual, serial + (uint64_t)i);
            strip->operands[i].derived = &band->operands[half][i].derived;
        }
    }
}

void qfs_band_find(struct qfs_band *band, const struct qfs_extent *extent, uint64_t offset,
                   uint64_t serial)
{
    const struct qfs_recipe *recipe = extent->recipe;
    uint64_t column_size = extent->size / recipe->transposed_from;
    uint64_t height = column_size / sizeof(uint16_t);
    uint64_t step = qfs_recipe_band_step(recipe);
    uint64_t usual = step ? band_width(step, height) : QFS_BAND_VALUES_MAX / height;
    uint64_t first = (offset - extent->offset) / column_size / usual * usual;

    band->width = MIN(usual, recipe->transposed_from - first);
    band->height = height;
    band->strip_width = step ? band->width : recipe->transposed_from;
    band->skipped = step ? 0 : first;
    band->range =
        (struct qfs_range){extent->offset + first * column_size, band->width * column_size};
    band->halves = qfs_recipe_halves(recipe);
    for (size_t half = 0; half < band->halves; half++) {
        band->strips[half] = recipe[half];
        band->strips[half].transposed_from = 0;
        if (band->strip_width < recipe->transposed_from)
            cut_strip(band, half, &recipe[half], first, usual, serial + half * QFS_OPERANDS_MAX);
    }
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
    bool in_turn = band->strips[0].pairing == QFS_IN_TURN;

    return (in_turn ? row / 2 + row % 2 * (count / 2) : row) * band->strip_width;
}

static void place(const struct qfs_band *band, const uint16_t *rows, size_t count, uint16_t *output)
{
    size_t width = band->width;
    size_t height = band->height;
    size_t tiled_width = width / TILE * TILE;
    size_t tiled_count = count / TILE * TILE;
    size_t starts[TILE];

    for (size_t i = 0; i < TILE; i++)
        starts[i] = row_start(band, i, count);
    for (size_t column = 0; column < tiled_width; column += TILE) {
        for (size_t row = 0; row < tiled_count; row += TILE)
            transpose_tile(rows + row_start(band, row, count) + column, starts,
                           output + column * height + row, height);
    }
    for (size_t row = 0; row < count; row++) {
        for (size_t column = row < tiled_count ? tiled_width : 0; column < width; column++)
            output[column * height + row] = rows[row_start(band, row, count) + column];
    }
}

void qfs_band_place(const struct qfs_band *band, const uint16_t *rows, size_t first, size_t count,
                    uint16_t *output)
{
    size_t sides = band->strips[0].pairing == QFS_ABREAST ? 2 : 1;

    for (size_t side = 0; side < sides; side++)
        place(band, rows + side * (count / sides) * band->strip_width + band->skipped,
              count / sides, output + (side * band->height + first) / sides);
}
