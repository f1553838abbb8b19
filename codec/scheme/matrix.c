#include "codec/scheme/matrix.h"

#include "codec/base/size.h"
#include "codec/kernel/method.h"
#include "codec/scheme/computed.h"

#include <inttypes.h>
#include <string.h>

/* Codes whose rows are padded, as the one stream that kernels take. */
struct trimmed {
    struct qfs_derived derived;
    const struct qfs_derived *unpacked; /* NULL if they are read as stored */
    uint64_t padded_bytes;
    uint32_t bits; /* unless 0: rows end within a byte, so each code of these bits gets a byte */
};

static uint64_t or_else(uint64_t given, uint64_t usual)
{
    return given ? given : usual;
}

static bool settle_tiling(const struct qfs_matrix *matrix, struct qfs_tiling *tiling,
                          GError **error)
{
    const struct qfs_shape *shape = &matrix->shape;
    uint64_t values = qfs_shape_values(shape);

    *tiling = matrix->tiling;
    if (values == 0 || values > INT64_MAX / 16)
        return qfs_fail(error, "its shape is empty, or overflows");
    tiling->columns = or_else(tiling->columns, shape->rank ? shape->dims[shape->rank - 1] : 1);
    tiling->rows = or_else(tiling->rows, matrix->tiling.columns || shape->rank < 2
                                             ? MAX(values / tiling->columns, 1)
                                             : shape->dims[shape->rank - 2]);
    tiling->matrices = values / tiling->columns / tiling->rows;
    tiling->block_rows = or_else(tiling->block_rows, tiling->rows);
    tiling->block_columns = MIN(or_else(tiling->block_columns, tiling->columns), tiling->columns);
    if (tiling->matrices * tiling->rows * tiling->columns != values)
        return qfs_fail(error, "its sizes disagree: its values do not make whole rows");
    return tiling->columns <= QFS_COLUMNS_MAX ||
           qfs_fail(error, "its rows are longer than the limit of %d values", QFS_COLUMNS_MAX);
}

static void widen(const uint8_t *stream, uint32_t bits, uint8_t *codes, size_t count)
{
    for (size_t i = 0, bit = 0; i < count; i++, bit += bits) {
        unsigned pair = stream[bit / 8] | (unsigned)stream[(bit + bits - 1) / 8] << 8;

        codes[i] = (uint8_t)(pair >> bit % 8 & ((1U << bits) - 1));
    }
}

static bool trim(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                 GError **error)
{
    const struct trimmed *trimmed = (const struct trimmed *)derived;
    size_t size = count * trimmed->padded_bytes;
    uint64_t offset = first * trimmed->padded_bytes;
    g_autofree uint8_t *padded = g_malloc(size);

    if (trimmed->unpacked ? !qfs_derived_read(trimmed->unpacked, padded, size, offset, error)
                          : !qfs_place_read(&derived->stored, padded, size, offset, error))
        return false;
    for (uint64_t row = 0; row < count; row++) {
        uint8_t *to = (uint8_t *)rows + row * derived->row_bytes;

        if (trimmed->bits)
            widen(padded + row * trimmed->padded_bytes, trimmed->bits, to, derived->row_bytes);
        else
            memcpy(to, padded + row * trimmed->padded_bytes, derived->row_bytes);
    }
    return true;
}

/* Sets the span of the codes, and the bits that each takes there. */
static bool place_codes(struct qfs_plan *plan, const struct qfs_matrix *matrix,
                        const struct qfs_tiling *tiling, struct qfs_span *span, uint32_t *width,
                        GError **error)
{
    const struct qfs_derived *unpacked = matrix->unpacked;
    uint64_t rows = tiling->matrices * tiling->rows;
    uint64_t row_bits = tiling->columns * matrix->code.bits;
    uint64_t needed = qfs_size_divide_up(row_bits, 8);
    uint64_t padded = unpacked ? unpacked->row_bytes : matrix->codes->size / rows;

    if (padded < needed || padded - needed > QFS_ROW_PADDING_MAX ||
        (unpacked ? unpacked->rows < rows : matrix->codes->size % rows != 0))
        return qfs_fail(
            error, "its sizes disagree: \"%s\" has %" PRIu64 " bytes and the shape needs %" PRIu64,
            matrix->codes->name, matrix->codes->size, needed * rows);
    *width = row_bits % 8 ? 8 : matrix->code.bits;
    *span = (struct qfs_span){matrix->codes->source, matrix->codes->offset, unpacked};
    if (padded * 8 == row_bits)
        return true;

    struct trimmed trimmed = {{trim, qfs_place_of(matrix->codes), rows,
                               tiling->columns * *width / 8, unpacked ? unpacked->granule : 0,
                               unpacked ? unpacked->cached_bytes : 0},
                              unpacked,
                              padded,
                              row_bits % 8 ? matrix->code.bits : 0};

    span->derived = qfs_plan_keep(plan, &trimmed.derived, sizeof trimmed);
    return true;
}

/* Sets `*is_shuffled` unless the groups are only those that the tiling gives. */
static bool check_groups(const struct qfs_matrix *matrix, const struct qfs_tiling *tiling,
                         bool *is_shuffled, GError **error)
{
    const struct qfs_stored *stored = matrix->groups;
    uint64_t count = qfs_tiling_grid_columns(tiling);

    *is_shuffled = false;
    if (!stored)
        return true;
    if (!qfs_dtype_is(stored->type, "I32") || stored->values != tiling->columns ||
        stored->values > QFS_ACT_ORDER_COLUMNS_MAX)
        return qfs_fail(error, "\"%s\" should have an I32 for each column, and at most %d",
                        stored->name, QFS_ACT_ORDER_COLUMNS_MAX);

    g_autofree uint32_t *groups = g_malloc(stored->size);
    bool is_filled_in = count == 1;

    if (!qfs_source_read(stored->source, groups, stored->size, stored->offset, error))
        return false;
    for (uint32_t column = 0; column < stored->values; column++) {
        if (groups[column] >= count)
            return qfs_fail(error, "\"%s\" names group %d, and there are %" PRIu64, stored->name,
                            (int)groups[column], count);
        *is_shuffled |= groups[column] != column / (uint32_t)tiling->block_columns;
        is_filled_in |= groups[column] != 0;
    }
    if (!is_filled_in)
        return qfs_fail(error, "\"%s\" is all zeros, though there are %" PRIu64 " groups",
                        stored->name, count);
    return !*is_shuffled || (!matrix->adds_offsets && matrix->code.kind <= QFS_CODE_SIGNED) ||
           qfs_fail(error, "only integers with zero points can be in a shuffled order");
}

static bool place_grid(struct qfs_plan *plan, const struct qfs_matrix *matrix,
                       const struct qfs_grid *grid, const struct qfs_tiling *tiling, uint64_t group,
                       struct qfs_span *span, GError **error)
{
    span->derived = qfs_grid_derive(plan, grid, tiling, group,
                                    grid == &matrix->scales ? 1.0F : 0.0F, matrix->codes, error);
    span->source = span->derived ? span->derived->stored.source : NULL;
    return span->derived != NULL;
}

static bool make_recipe(struct qfs_plan *plan, const struct qfs_matrix *matrix,
                        const struct qfs_tiling *tiling, struct qfs_recipe *recipe, GError **error)
{
    struct qfs_span *spans = recipe->operands;
    uint32_t width;
    bool is_shuffled;

    if (!place_codes(plan, matrix, tiling, &spans[0], &width, error) ||
        !check_groups(matrix, tiling, &is_shuffled, error))
        return false;

    uint64_t group = is_shuffled ? 0 : qfs_tiling_group(tiling);
    bool has_offsets = is_shuffled || matrix->offsets.stored;

    if (!place_grid(plan, matrix, &matrix->scales, tiling, group, &spans[1], error) ||
        (has_offsets &&
         !place_grid(plan, matrix, &matrix->offsets, tiling, group, &spans[2], error)))
        return false;
    if (is_shuffled) {
        spans[3] = (struct qfs_span){matrix->groups->source, matrix->groups->offset};
        recipe->method = qfs_method_act_order(matrix->code, width, (uint32_t)tiling->columns,
                                              (uint32_t)qfs_tiling_grid_columns(tiling));
    } else {
        recipe->method = qfs_method_matrix(matrix->code, width, (uint32_t)group,
                                           !has_offsets           ? QFS_OFFSET_NONE
                                           : matrix->adds_offsets ? QFS_OFFSET_ADDED
                                                                  : QFS_OFFSET_SUBTRACTED);
    }
    return true;
}

/* The operand of a matrix that no kernel decodes. */
static bool make_computed(struct qfs_plan *plan, const struct qfs_matrix *matrix,
                          const struct qfs_tiling *tiling, struct qfs_recipe *recipe,
                          GError **error)
{
    struct qfs_span scales;

    if (!place_grid(plan, matrix, &matrix->scales, tiling, qfs_tiling_group(tiling), &scales,
                    error))
        return false;

    struct qfs_computation computation = {qfs_place_of(matrix->codes), matrix->code, scales.derived,
                                          matrix->divides, matrix->rotation};

    recipe->operands[0] = (struct qfs_span){
        matrix->codes->source, .derived = qfs_computed_derive(plan, &computation, tiling, error)};
    return recipe->operands[0].derived && qfs_method_for_type("F32", &recipe->method);
}

bool qfs_plan_add_matrix(struct qfs_plan *plan, const char *name, const char *format,
                         const struct qfs_matrix *matrix, GError **error)
{
    struct qfs_recipe recipe = {.values = qfs_shape_values(&matrix->shape)};
    bool is_computed = matrix->divides || matrix->rotation;
    struct qfs_tiling tiling;

    if (matrix->code.bits < 1 || matrix->code.bits > 8)
        return qfs_fail(error, "codes of %u bits are not supported", matrix->code.bits);
    if (!settle_tiling(matrix, &tiling, error) ||
        !(is_computed ? make_computed : make_recipe)(plan, matrix, &tiling, &recipe, error))
        return false;
    plan->quantized = true;
    qfs_plan_add_recipe(plan, name, format, &matrix->shape, &recipe);
    return true;
}
