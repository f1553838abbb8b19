/*
 * AMD's Quark. For a matrix X.weight, or a stack under any name:
 *
 *   X.weight               FP8, I8 or U8; two FP4 codes in a U8; or eight integers in an I32
 *   X.weight_scale         for the tensor, or each row, group or block; U8 is E8M0
 *   X.weight_scale_2       for NVFP4, as in nvfp4.h
 *   X.weight_zero_point    for integers
 *
 * Integers in groups are stored transposed, and those of 4 bits are packed as in awq.c. As with
 * compressed-tensors, a layer takes the config that fits its tensors, and is refused if two that
 * fit differ.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/base/size.h"
#include "codec/scheme/convention/gptq_awq/awq.h"
#include "codec/scheme/convention/modelopt/nvfp4.h"
#include "codec/scheme/convention/quark/config.h"

enum {
    BAND_ROWS = 64,
    GRANULE = 64,
};

static const struct qfs_stored *find_scales(const struct qfs_container *container,
                                            const struct qfs_stored *codes)
{
    const struct qfs_stored *scales = qfs_container_find(container, codes->name, "_scale");

    return scales ? scales : qfs_container_find(container, codes->name, "_weight_scale");
}

static bool is_in_words(const struct qfs_quark_kind *kind)
{
    return g_str_equal(kind->type, "I32");
}

/* Tiles the matrix, whose shape is as the view has it, if the kind fits its tensors. */
static bool apply_kind(struct qfs_matrix *matrix, const struct qfs_quark_kind *kind)
{
    const struct qfs_stored *codes = matrix->codes;
    const struct qfs_stored *scales = matrix->scales.stored;
    const struct qfs_stored *zeros = matrix->offsets.stored;
    bool is_integer = kind->code.kind <= QFS_CODE_SIGNED;

    if (!qfs_dtype_is(codes->type, kind->type) || (zeros ? !is_integer : kind->is_asymmetric))
        return false;
    *matrix = qfs_scaled_matrix(codes, kind->code, scales);
    matrix->offsets.stored = zeros;
    if (!is_integer || (!kind->block.rows && !is_in_words(kind)))
        return kind->block.rows ? qfs_scaled_tile_blocks(matrix, kind->block)
                                : qfs_scaled_tile_plainly(matrix);
    /* Its converter from file to file writes no zero points, and another order than it records. */
    if (!zeros || codes->shape.rank != 2 || codes->values == 0)
        return false;

    uint64_t outer = codes->shape.dims[0];
    uint64_t inner = codes->shape.dims[1] * (is_in_words(kind) ? 8 : 1);

    matrix->tiling = (struct qfs_tiling){.block_rows = 1, .block_columns = kind->block.columns};
    if (!kind->block.rows) {
        matrix->shape.dims[1] = inner;
        return scales->shape.rank == 1 && scales->values == outer &&
               qfs_dtype_is(zeros->type, "I32") && zeros->values == qfs_size_divide_up(outer, 8);
    }
    matrix->shape = (struct qfs_shape){2, {inner, outer}};
    return kind->block.rows == 1 && scales->shape.rank == 2 && scales->shape.dims[1] == inner &&
           scales->shape.dims[0] == qfs_size_divide_up(outer, kind->block.columns);
}

static const struct qfs_quark_kind *
choose_kind(struct qfs_matrix *matrix, const struct qfs_quark_config *config, GError **error)
{
    const struct qfs_matrix bare = *matrix;
    const struct qfs_quark_kind *chosen = NULL;

    for (const struct qfs_quark_kind *kind = config->kinds; kind < config->kinds + config->count;
         kind++) {
        struct qfs_matrix trial = bare;

        if (!apply_kind(&trial, kind))
            continue;
        if (chosen &&
            (chosen->code.kind != kind->code.kind || !qfs_scaled_tiled_alike(matrix, &trial)))
            return qfs_null(qfs_fail(error, "two of the configs fit it, and they disagree"));
        *matrix = trial;
        chosen = kind;
    }
    return chosen ? chosen
                  : qfs_null(qfs_scaled_fail_tiling(
                        &bare, "any supported config with such codes and zero points", error));
}

static bool transpose_bytes(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                            void *rows, GError **error)
{
    uint64_t height = derived->row_bytes;
    size_t width = count;
    g_autofree char *band = g_malloc(MIN(height, BAND_ROWS) * width);

    for (uint64_t top = 0; top < height; top += BAND_ROWS) {
        uint64_t taken = MIN(height - top, BAND_ROWS);

        if (!qfs_place_read_strip(&derived->stored, band, width, top * derived->rows + first,
                                  derived->rows, taken, error))
            return false;
        for (uint64_t row = 0; row < count; row++) {
            for (uint64_t i = 0; i < taken; i++)
                ((char *)rows)[row * height + top + i] = band[i * width + row];
        }
    }
    return true;
}

static bool order_nibbles(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                          void *rows, GError **error)
{
    size_t size = count * derived->row_bytes;

    if (!qfs_place_read(&derived->stored, rows, size, first * derived->row_bytes, error))
        return false;
    for (size_t i = 0; i < size / sizeof(uint32_t); i++) {
        uint32_t word = qfs_qweight_word(rows, i);
        uint32_t ordered = 0;

        for (uint32_t code = 0; code < 8; code++)
            ordered |= (word >> 4 * qfs_awq_nibble_of(code, false) & 15) << 4 * code;
        ordered = GUINT32_TO_LE(ordered);
        memcpy((char *)rows + i * sizeof ordered, &ordered, sizeof ordered);
    }
    return true;
}

static bool add_grouped_words(struct qfs_plan *plan, const struct qfs_matrix *matrix,
                              const char *format, struct qfs_awq_packing packing, GError **error)
{
    g_autofree char *layer =
        qfs_text_strip_suffix(matrix->codes->name, (const char *const[]){".weight", NULL});
    struct qfs_qweight qweight = {layer};

    if (!layer)
        return qfs_fail(error, "integers of 4 bits are supported only in a layer's weight");
    return qfs_qweight_claim(plan, &qweight, ".weight", ".weight_zero_point", ".weight_scale",
                             error) &&
           qfs_awq_check_shapes(&qweight, error) &&
           qfs_awq_add(plan, &qweight, format, matrix->tiling.block_columns, packing, error);
}

static bool add_integers(struct qfs_plan *plan, struct qfs_matrix *matrix,
                         const struct qfs_quark_kind *kind, GError **error)
{
    const struct qfs_quark_config *config = plan->memo;
    struct qfs_awq_packing packing = {config->has_plain_order, kind->code.kind == QFS_CODE_SIGNED};
    const uint64_t *sides = matrix->shape.dims;
    struct qfs_place codes = qfs_place_of(matrix->codes);

    if (is_in_words(kind) && kind->block.rows)
        return add_grouped_words(plan, matrix, kind->format, packing, error);
    if (is_in_words(kind)) {
        struct qfs_derived ordered = {order_nibbles, codes, sides[0], sides[1] / 2};

        matrix->unpacked =
            packing.has_plain_order ? NULL : qfs_plan_keep(plan, &ordered, sizeof ordered);
        matrix->offsets = qfs_awq_zeros(matrix->offsets.stored, packing);
    } else if (kind->block.rows) {
        struct qfs_derived turned = {transpose_bytes, codes,
                                     sides[0],        sides[1],
                                     GRANULE,         .cached_bytes = sides[1] * QFS_PIECE_BYTES};

        matrix->unpacked = qfs_plan_keep(plan, &turned, sizeof turned);
        matrix->scales.is_transposed = matrix->offsets.is_transposed = true;
    }
    if (matrix->offsets.stored)
        qfs_plan_claim(plan, matrix->offsets.stored);
    return qfs_scaled_add(plan, matrix->codes->name, kind->format, matrix, error);
}

static bool claim(struct qfs_plan *plan, const struct qfs_stored *codes,
                  const struct qfs_stored *scales, GError **error)
{
    struct qfs_matrix matrix = {
        .shape = codes->shape,
        .codes = codes,
        .scales.stored = scales,
        .offsets.stored = qfs_container_find(plan->container, codes->name, "_zero_point")};

    if (!plan->memo &&
        !qfs_quark_config_read(qfs_plan_new_memo(plan, sizeof(struct qfs_quark_config), g_free),
                               plan->quantization, error))
        return false;

    const struct qfs_quark_kind *kind = choose_kind(&matrix, plan->memo, error);

    if (!kind)
        return false;
    if (kind->code.kind <= QFS_CODE_SIGNED)
        return add_integers(plan, &matrix, kind, error);
    if (kind->code.kind == QFS_CODE_E2M1 && qfs_dtype_is(scales->type, "F8_E4M3"))
        return qfs_nvfp4_add(plan, codes, scales, (struct qfs_nvfp4_order){0}, error);
    return qfs_scaled_add(plan, codes->name, kind->format, &matrix, error);
}

bool qfs_scheme_quark(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!qfs_quantization_is(plan->quantization, "quark") ||
        qfs_scaled_drop_run_time(plan, stored) ||
        (!g_str_has_suffix(stored->name, "weight") && stored->shape.rank < 3))
        return true;

    const struct qfs_stored *scales = find_scales(plan->container, stored);

    return !scales || claim(plan, stored, scales, error) ||
           qfs_fail_in(error, "Quark tensor \"%s\": ", stored->name);
}
