#include "codec/scheme/tiles.h"

#include "codec/base/size.h"
#include "codec/scheme/scaled.h"

#include <string.h>

enum {
    TILE_ROWS = 128,
    TILE_COLUMNS = 4,
    COLUMNS_AT_ONCE = 256,
};

static void copy_tiled_row(const uint8_t *tiles, uint64_t row, uint8_t *to, size_t length)
{
    const uint8_t *from = tiles + (row % 32 * 4 + row % TILE_ROWS / 32) * TILE_COLUMNS;
    size_t column = 0;

    for (; column + TILE_COLUMNS <= length; column += TILE_COLUMNS)
        memcpy(to + column, from + column * TILE_ROWS, TILE_COLUMNS);
    if (column < length)
        memcpy(to + column, from + column * TILE_ROWS, length - column);
}

static bool untile(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    size_t length = derived->row_bytes;
    size_t padded = qfs_size_round_up(length, TILE_COLUMNS);
    uint8_t tiles[TILE_ROWS * COLUMNS_AT_ONCE];

    for (uint64_t top = first / TILE_ROWS * TILE_ROWS; top < first + count; top += TILE_ROWS) {
        for (size_t left = 0; left < length; left += COLUMNS_AT_ONCE) {
            size_t size = MIN(padded - left, COLUMNS_AT_ONCE) * TILE_ROWS;

            if (!qfs_place_read(&derived->stored, tiles, size, top * padded + left * TILE_ROWS,
                                error))
                return false;
            for (uint64_t row = MAX(top, first); row < MIN(top + TILE_ROWS, first + count); row++)
                copy_tiled_row(tiles, row, (uint8_t *)rows + (row - first) * length + left,
                               MIN(length - left, COLUMNS_AT_ONCE));
        }
    }
    return true;
}

bool qfs_tiles_fit(const struct qfs_matrix *matrix, uint64_t group)
{
    const uint64_t *sides = matrix->shape.dims;

    return matrix->shape.rank == 2 && matrix->codes->values > 0 && sides[1] % group == 0 &&
           matrix->scales.stored->size ==
               qfs_size_multiply(qfs_size_round_up(sides[0], TILE_ROWS),
                                 qfs_size_round_up(sides[1] / group, TILE_COLUMNS));
}

bool qfs_tiles_apply(struct qfs_plan *plan, struct qfs_matrix *matrix, uint64_t group,
                     const char *type, GError **error)
{
    const struct qfs_stored *scales = matrix->scales.stored;

    if (!qfs_dtype_is(scales->type, type) && !qfs_dtype_is(scales->type, "U8"))
        return qfs_fail(error, "\"%s\" is %s and should be %s", scales->name, scales->type->name,
                        type);
    if (!qfs_tiles_fit(matrix, group))
        return qfs_scaled_fail_tiling(matrix, "tiles of 128 by 4 groups", error);

    struct qfs_derived untiled = {untile, qfs_place_of(scales), matrix->shape.dims[0],
                                  matrix->shape.dims[1] / group};

    matrix->tiling = (struct qfs_tiling){.block_rows = 1, .block_columns = group};
    matrix->scales.type = type;
    matrix->scales.unpacked = qfs_plan_keep(plan, &untiled, sizeof untiled);
    return true;
}
