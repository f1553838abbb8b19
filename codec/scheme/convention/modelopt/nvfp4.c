#include "codec/scheme/convention/modelopt/nvfp4.h"

#include "codec/scheme/scaled.h"
#include "codec/scheme/tiles.h"
#include "codec/tensor/numbers.h"

static bool swap_nibbles(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                         void *rows, GError **error)
{
    uint8_t *bytes = rows;
    size_t size = count * derived->row_bytes;

    if (!qfs_place_read(&derived->stored, rows, size, first * derived->row_bytes, error))
        return false;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(bytes[i] << 4 | bytes[i] >> 4);
    return true;
}

/* Each stored row holds two: the first in its low nibbles, and the second in its high ones. */
static bool split_rows(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                       void *rows, GError **error)
{
    size_t length = derived->row_bytes;
    g_autofree uint8_t *stored = g_malloc(count * length);

    if (!qfs_place_read(&derived->stored, stored, count * length, first * length, error))
        return false;
    for (uint64_t row = 0; row < count; row += 2) {
        const uint8_t *from = stored + row * length;
        uint8_t *to = (uint8_t *)rows + row * length;

        for (size_t i = 0; i < length; i++) {
            to[i] = (uint8_t)((from[2 * i] & 0x0F) | from[2 * i + 1] << 4);
            to[length + i] = (uint8_t)(from[2 * i] >> 4 | (from[2 * i + 1] & 0xF0));
        }
    }
    return true;
}

static bool tile_groups(struct qfs_matrix *matrix, bool run_down)
{
    for (uint64_t group = QFS_NVFP4_GROUP; group <= 2 * (uint64_t)QFS_NVFP4_GROUP; group *= 2) {
        if (qfs_scaled_tile_blocks(matrix, run_down ? (struct qfs_block_size){group, 1}
                                                    : (struct qfs_block_size){1, group}))
            return true;
    }
    return false;
}

/* Experts with a row for each input, as Llama 4's, are packed and grouped down their columns. */
static bool tile_columns(struct qfs_plan *plan, struct qfs_matrix *matrix)
{
    const struct qfs_shape *stored = &matrix->codes->shape;
    struct qfs_matrix turned = *matrix;

    if (stored->rank != 3 || matrix->codes->values == 0 || stored->dims[2] % 2 != 0)
        return false;
    turned.shape = (struct qfs_shape){3, {stored->dims[0], 2 * stored->dims[1], stored->dims[2]}};
    if (!tile_groups(&turned, true))
        return false;

    struct qfs_derived split = {split_rows, qfs_place_of(matrix->codes),
                                2 * stored->dims[0] * stored->dims[1], stored->dims[2] / 2,
                                .granule = 2};

    *matrix = turned;
    matrix->unpacked = qfs_plan_keep(plan, &split, sizeof split);
    return true;
}

struct qfs_matrix qfs_nvfp4_matrix(const struct qfs_stored *codes, const struct qfs_stored *scales)
{
    return qfs_scaled_matrix(codes, (struct qfs_code){QFS_CODE_E2M1, 4}, scales);
}

bool qfs_nvfp4_tile_rows(struct qfs_matrix *matrix)
{
    return tile_groups(matrix, false);
}

static bool place_scales(struct qfs_plan *plan, struct qfs_matrix *matrix,
                         struct qfs_nvfp4_order order, GError **error)
{
    const struct qfs_stored *scales = matrix->scales.stored;

    if (order.has_tiled_scales)
        return qfs_tiles_apply(plan, matrix, QFS_NVFP4_GROUP, "F8_E4M3", error);
    if (!qfs_dtype_is(scales->type, "F8_E4M3"))
        return qfs_fail(error, "\"%s\" is %s and should be F8_E4M3", scales->name,
                        scales->type->name);
    return qfs_nvfp4_tile_rows(matrix) || (!order.is_high_first && tile_columns(plan, matrix)) ||
           qfs_scaled_fail_tiling(matrix, "groups of 16 or 32", error);
}

/* Reads a number for the tensor, or one for each matrix of a stack. */
static bool read_second(struct qfs_plan *plan, const struct qfs_stored *second,
                        struct qfs_matrix *matrix, float *number, GError **error)
{
    if (second->values == 1 || matrix->shape.rank != 3 || second->values != matrix->shape.dims[0]) {
        matrix->scales.times = number;
        return qfs_stored_number(second, number, error);
    }

    float *factors = qfs_stored_numbers(second, error);

    if (factors)
        g_ptr_array_add(plan->kept, factors);
    matrix->scales.times_each = factors;
    return factors != NULL;
}

bool qfs_nvfp4_add(struct qfs_plan *plan, const struct qfs_stored *codes,
                   const struct qfs_stored *scales, struct qfs_nvfp4_order order, GError **error)
{
    const struct qfs_stored *second = qfs_plan_require(plan, scales->name, "_2", NULL, error);
    struct qfs_matrix matrix = qfs_nvfp4_matrix(codes, scales);
    float factor;

    if (!second)
        return false;
    if (!qfs_dtype_is(codes->type, "U8") || codes->shape.rank < 2 || codes->values == 0)
        return qfs_fail(error, "it should be a U8 matrix");
    if (!place_scales(plan, &matrix, order, error) ||
        !read_second(plan, second, &matrix, &factor, error))
        return false;
    if (order.is_high_first) {
        uint64_t length = codes->shape.dims[codes->shape.rank - 1];
        struct qfs_derived swapped = {swap_nibbles, qfs_place_of(codes), codes->values / length,
                                      length};

        matrix.unpacked = qfs_plan_keep(plan, &swapped, sizeof swapped);
    }
    return qfs_scaled_add(plan, codes->name, "NVFP4", &matrix, error);
}
