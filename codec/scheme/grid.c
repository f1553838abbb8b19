#include "codec/scheme/grid.h"

#include "codec/base/size.h"
#include "codec/tensor/numbers.h"
#include "codec/tensor/transpose/transpose.h"

#include <inttypes.h>
#include <string.h>

enum {
    FAST_GROUP_MIN = 16,
    /* So many rows are picked and then transposed, while they are in the processor's cache. */
    PICKED_ROWS = 240,
};

struct spread {
    struct qfs_derived derived;
    struct qfs_grid grid;
    struct qfs_tiling tiling;
    const struct qfs_dtype *type; /* NULL if there is no tensor */
    uint64_t repeats;             /* of each number along a row */
    float times, over;
};

uint64_t qfs_tiling_grid_rows(const struct qfs_tiling *tiling)
{
    return qfs_size_multiply(tiling->matrices,
                             qfs_size_divide_up(tiling->rows, tiling->block_rows));
}

uint64_t qfs_tiling_grid_columns(const struct qfs_tiling *tiling)
{
    return qfs_size_divide_up(tiling->columns, tiling->block_columns);
}

/*
 * Kernels know nothing of rows, so groups must end where those do; and powers of two are fastest.
 */
uint64_t qfs_tiling_group(const struct qfs_tiling *tiling)
{
    uint64_t group = qfs_size_common_divisor(tiling->columns, tiling->block_columns);
    uint64_t power = group & -group;

    return power >= FAST_GROUP_MIN ? power : group;
}

static uint64_t grid_row_of(const struct qfs_tiling *tiling, uint64_t row)
{
    return row / tiling->rows * qfs_size_divide_up(tiling->rows, tiling->block_rows) +
           row % tiling->rows / tiling->block_rows;
}

static bool read_picked(const struct spread *spread, uint64_t first, uint64_t count, float *numbers,
                        GError **error)
{
    const struct qfs_place *stored = &spread->derived.stored;
    size_t size = stored->size / spread->tiling.matrices;
    uint64_t rows = spread->grid.rows / spread->tiling.matrices;
    g_autofree uint8_t *bytes = g_malloc(size);
    uint64_t columns = spread->grid.columns;
    g_autofree float *turned = g_new(float, MIN(count, PICKED_ROWS) * columns);

    for (uint64_t row = first, taken; row < first + count; row += taken) {
        uint64_t within = row % rows;

        taken = MIN(MIN(first + count - row, rows - within), PICKED_ROWS);
        if ((row == first || within == 0) &&
            !qfs_place_read(stored, bytes, size, row / rows * size, error))
            return false;
        for (uint64_t column = 0; column < columns; column++)
            spread->grid.pick(&spread->grid, bytes, column, within, taken, turned + column * taken);
        /* NOLINTNEXTLINE(readability-suspicious-call-argument): its columns were picked as rows */
        qfs_transpose_words(turned, columns, taken, numbers + (row - first) * columns);
    }
    return true;
}

static bool read_plain(const struct spread *spread, uint64_t first, uint64_t count, float *numbers,
                       GError **error)
{
    const struct qfs_place *stored = &spread->derived.stored;
    uint64_t columns = spread->grid.columns;
    size_t width = spread->type->block_bytes;
    g_autofree char *bytes = g_malloc(count * columns * width);

    if (spread->grid.unpacked)
        return qfs_derived_read(spread->grid.unpacked, bytes, count * columns * width,
                                first * columns * width, error) &&
               qfs_numbers_to_floats(spread->type, bytes, count * columns, numbers);
    if (!spread->grid.is_transposed)
        return qfs_place_read(stored, bytes, count * columns * width, first * columns * width,
                              error) &&
               qfs_numbers_to_floats(spread->type, bytes, count * columns, numbers);
    if (!qfs_place_read_strip(stored, bytes, count * width, first * width,
                              spread->grid.rows * width, columns, error))
        return false;

    g_autofree float *turned = g_new(float, count *columns);

    qfs_numbers_to_floats(spread->type, bytes, count * columns, turned);
    /* NOLINTNEXTLINE(readability-suspicious-call-argument): its columns are stored as rows */
    qfs_transpose_words(turned, columns, count, numbers);
    return true;
}

/* Reads whole rows of the grid. */
static bool read_rows(const struct spread *spread, uint64_t first, uint64_t count, float *numbers,
                      GError **error)
{
    size_t total = count * spread->grid.columns;
    float times = spread->times;
    float over = spread->over;

    if (spread->type &&
        !(spread->grid.pick ? read_picked : read_plain)(spread, first, count, numbers, error))
        return false;
    for (size_t i = 0; !spread->type && i < total; i++)
        numbers[i] = 1;
    for (size_t i = 0; times != 1 && i < total; i++)
        numbers[i] *= times;
    for (uint64_t row = 0; spread->grid.times_each && row < count; row++) {
        uint64_t matrix = (first + row) / (spread->grid.rows / spread->tiling.matrices);

        for (uint64_t column = 0; column < spread->grid.columns; column++)
            numbers[row * spread->grid.columns + column] *= spread->grid.times_each[matrix];
    }
    for (size_t i = 0; over != 1 && i < total; i++)
        numbers[i] /= over;
    return true;
}

static bool derive(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct spread *spread = (const struct spread *)derived;
    uint64_t top = grid_row_of(&spread->tiling, first);
    uint64_t height = grid_row_of(&spread->tiling, first + count - 1) + 1 - top;
    size_t length = derived->row_bytes / sizeof(float);

    if (height == count && spread->repeats == 1)
        return read_rows(spread, top, height, rows, error);

    g_autofree float *numbers = g_new0(float, height * spread->grid.columns);

    if (!read_rows(spread, top, height, numbers, error))
        return false;
    for (uint64_t row = 0; row < count; row++) {
        const float *from =
            numbers + (grid_row_of(&spread->tiling, first + row) - top) * spread->grid.columns;
        float *to = (float *)rows + row * length;

        if (spread->repeats == 1)
            memcpy(to, from, derived->row_bytes);
        for (size_t i = 0; spread->repeats > 1 && i < length; from++) {
            for (size_t end = MIN(i + spread->repeats, length); i < end; i++)
                to[i] = *from;
        }
    }
    return true;
}

static bool check(const struct spread *spread, const struct qfs_stored *stored, GError **error)
{
    const struct qfs_derived *unpacked = spread->grid.unpacked;
    uint64_t needed = qfs_size_multiply(spread->grid.rows, spread->grid.columns);

    if (spread->grid.pick)
        return stored->size <= QFS_PICKED_BYTES_MAX ||
               qfs_fail(error, "\"%s\" is larger than the limit of %d bytes", stored->name,
                        QFS_PICKED_BYTES_MAX);
    if (!qfs_numbers_to_floats(spread->type, NULL, 0, NULL))
        return qfs_fail(error, "\"%s\" is %s, which is no type for it", stored->name,
                        spread->type->name);
    return qfs_size_multiply(needed, spread->type->block_bytes) ==
               (unpacked ? unpacked->rows * unpacked->row_bytes : stored->size) ||
           qfs_fail(error,
                    "its sizes disagree: \"%s\" has %" PRIu64
                    " entries and the shape needs %" PRIu64,
                    stored->name, stored->values, needed);
}

const struct qfs_derived *qfs_grid_derive(struct qfs_plan *plan, const struct qfs_grid *grid,
                                          const struct qfs_tiling *tiling, uint64_t group,
                                          float otherwise, const struct qfs_stored *codes,
                                          GError **error)
{
    const struct qfs_stored *stored = grid->stored;
    struct spread spread = {
        .grid = {.is_transposed = grid->is_transposed,
                 .unpacked = grid->unpacked,
                 .pick = grid->pick,
                 .parameter = grid->parameter,
                 .times_each = grid->times_each,
                 .rows = qfs_tiling_grid_rows(tiling),
                 .columns = qfs_tiling_grid_columns(tiling)},
        .tiling = *tiling,
        .repeats = group ? MIN(tiling->block_columns, tiling->columns) / group : 1,
        .times = !stored       ? otherwise
                 : grid->times ? *grid->times
                               : 1,
        .over = grid->over ? *grid->over : 1,
    };

    if (stored)
        spread.type = grid->type ? qfs_dtype_by_safetensors_name(grid->type) : stored->type;
    if (stored && !check(&spread, stored, error))
        return NULL;
    spread.derived = (struct qfs_derived){
        .derive = derive,
        .stored =
            stored ? qfs_place_of(stored) : (struct qfs_place){codes->source, codes->offset, 0},
        .rows = tiling->matrices * tiling->rows,
        .row_bytes = (group ? tiling->columns / group : spread.grid.columns) * sizeof(float),
        .cached_bytes =
            grid->pick || grid->is_transposed || grid->repeats ? QFS_CACHED_BYTES_USUAL : 0,
        .repeats = grid->repeats,
    };
    return qfs_plan_keep(plan, &spread.derived, sizeof spread);
}
