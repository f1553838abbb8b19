/*
 * torchao's tensor subclasses. The parts of M.weight are M._weight_PART, or M.weight:PART in 0.14,
 * and the metadata "M.weight" is JSON with the class and its block size.
 *
 *   qdata        the codes: I8 or FP8, or for Int4Tensor two to a byte, lower nibble first
 *   scale        one for each block
 *   zero_point   likewise, if any: value = (code - zero_point) * scale
 *
 * Int4Tensor stores both grids transposed, and its value = code * scale + zero_point.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/scheme/matrix.h"
#include "codec/scheme/setting_check.h"

#include <string.h>

static const struct variant {
    const char *class, *type, *format;
    struct qfs_code code;
} variants[] = {
    {"Int4Tensor", "I8", "torchao-int4", {QFS_CODE_SIGNED, 4}},
    {"Int8Tensor", "I8", "torchao-int8", {QFS_CODE_SIGNED, 8}},
    {"IntxUnpackedToInt8Tensor", "I8", "torchao-intx", {QFS_CODE_SIGNED, 8}},
    {"Float8Tensor", "F8_E4M3", "torchao-fp8", {QFS_CODE_E4M3, 8}},
    {"Float8Tensor", "F8_E4M3FNUZ", "torchao-fp8", {QFS_CODE_E4M3_FNUZ, 8}},
    {"Float8Tensor", "F8_E5M2", "torchao-fp8", {QFS_CODE_E5M2, 8}},
};

/* The name of the tensor whose parts' names begin with `prefix`, or NULL. */
static char *whole_name(const char *prefix)
{
    const char *dot = strrchr(prefix, '.');
    size_t length = strlen(prefix);

    if (g_str_has_suffix(prefix, ":"))
        return g_strndup(prefix, length - 1);
    if (!dot || dot[1] != '_' || strlen(dot) < 4 || prefix[length - 1] != '_')
        return NULL;
    return g_strdup_printf("%.*s.%.*s", (int)(dot - prefix), prefix, (int)strlen(dot) - 3, dot + 2);
}

static const struct variant *find_variant(const cJSON *description, const struct qfs_stored *codes,
                                          GError **error)
{
    const char *class = qfs_json_string(qfs_json_get(description, "_type"));

    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
        if (g_strcmp0(class, variants[i].class) == 0 && qfs_dtype_is(codes->type, variants[i].type))
            return &variants[i];
    }
    return qfs_null(qfs_fail(error, "the class \"%.200s\" with %s codes is not supported",
                             class ? class : "", codes->type->name));
}

/* A block lies within one matrix of a stack, or is the whole tensor. */
static bool read_tiling(const cJSON *description, struct qfs_matrix *matrix, GError **error)
{
    const cJSON *sizes = qfs_json_get(qfs_json_get(description, "_data"), "block_size");
    const struct qfs_shape *shape = &matrix->shape;
    uint32_t last = shape->rank - 1;
    struct qfs_shape block;

    if (!qfs_shape_from_json(&block, sizes, NULL) || block.rank != shape->rank ||
        qfs_shape_values(&block) == 0)
        return qfs_fail(error, "its block_size does not fit its shape");
    if (memcmp(block.dims, shape->dims, shape->rank * sizeof *block.dims) == 0) {
        matrix->tiling.columns = shape->dims[last];
        return true;
    }
    for (uint32_t i = 0; i + 1 < last; i++) {
        if (block.dims[i] != 1)
            return qfs_fail(error, "blocks that span several matrices are not supported");
    }
    matrix->tiling.block_rows = block.dims[last - 1];
    matrix->tiling.block_columns = block.dims[last];
    return true;
}

/* BF16, [matrices, groups, rows], where `parameter` is the rows of one matrix. */
static float stacked_number(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t row,
                            uint64_t column)
{
    uint64_t rows = grid->parameter;
    const uint8_t *at = bytes + 2 * ((row / rows * grid->columns + column) * rows + row % rows);
    uint32_t bits = (uint32_t)at[0] << 16 | (uint32_t)at[1] << 24;

    return *(float *)memcpy(&(float){0}, &bits, sizeof bits);
}

static void pick_stacked(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t column,
                         uint64_t first, uint64_t count, float *numbers)
{
    for (uint64_t i = 0; i < count; i++)
        numbers[i] = stacked_number(grid, bytes, first + i, column);
}

static bool place_int4_grid(const struct qfs_matrix *matrix, struct qfs_grid *grid, GError **error)
{
    const struct qfs_shape *shape = &grid->stored->shape;
    uint32_t last = matrix->shape.rank - 1;
    uint64_t rows = matrix->shape.dims[last - 1];
    uint64_t columns = matrix->shape.dims[last];
    uint64_t group = matrix->tiling.block_columns ? matrix->tiling.block_columns : columns;

    if (shape->rank != last + 1 || shape->dims[last] != rows || rows > UINT32_MAX ||
        columns % group != 0 || grid->stored->values != matrix->codes->values * 2 / group ||
        (matrix->tiling.block_rows != 1 && matrix->codes->values * 2 != columns))
        return qfs_fail(error, "its sizes disagree: \"%s\" does not fit the block_size",
                        grid->stored->name);
    grid->is_transposed = last == 1;
    grid->pick = last == 1 ? NULL : pick_stacked;
    grid->parameter = (uint32_t)rows;
    return last == 1 || qfs_dtype_is(grid->stored->type, "BF16") ||
           qfs_fail(error, "\"%s\" should be BF16 in a stack of matrices", grid->stored->name);
}

/* Not every class has zero points, so only the list of parts can tell that they were lost. */
static bool check_parts(const struct qfs_plan *plan, const char *prefix, const cJSON *description,
                        GError **error)
{
    const cJSON *parts = qfs_json_get(description, "_tensor_data_names");

    if (qfs_container_find(plan->container, prefix, "act_pre_scale"))
        return qfs_fail(error, "act_pre_scale, an activation scale that is not folded into the "
                               "weights, is not supported");
    for (const cJSON *part = parts ? parts->child : NULL; part; part = part->next) {
        const char *suffix = qfs_json_string(part);

        if (suffix && !qfs_container_find(plan->container, prefix, suffix))
            return qfs_fail(error, "its companion \"%s%.200s\" is missing", prefix, suffix);
    }
    return true;
}

static bool claim(struct qfs_plan *plan, const char *name, const char *prefix, GError **error)
{
    const char *text = g_hash_table_lookup(plan->container->metadata, name);

    if (!text)
        return qfs_fail(error, "the metadata that describes it is missing");

    g_autoptr(cJSON) description = qfs_json_parse_python(text, strlen(text), error);
    const struct qfs_stored *codes = qfs_plan_claim_any(plan, prefix, "qdata");
    const struct variant *variant = description ? find_variant(description, codes, error) : NULL;

    if (!variant || !check_parts(plan, prefix, description, error) ||
        !qfs_settings_check_layer(description, "torchao", "its description", error))
        return false;
    if (codes->shape.rank < 2 || codes->values == 0)
        return qfs_fail(error, "\"%s\" should be a matrix", codes->name);

    bool is_int4 = variant->code.bits == 4;
    struct qfs_matrix matrix = {
        .shape = codes->shape, .code = variant->code, .codes = codes, .adds_offsets = is_int4};

    matrix.shape.dims[matrix.shape.rank - 1] *= 8 / variant->code.bits;
    matrix.scales.stored = qfs_plan_require(plan, prefix, "scale", NULL, error);
    if (!matrix.scales.stored || !read_tiling(description, &matrix, error))
        return false;
    matrix.offsets.stored = is_int4 ? qfs_plan_require(plan, prefix, "zero_point", NULL, error)
                                    : qfs_plan_claim_any(plan, prefix, "zero_point");
    if (is_int4 && (!matrix.offsets.stored || !place_int4_grid(&matrix, &matrix.scales, error) ||
                    !place_int4_grid(&matrix, &matrix.offsets, error)))
        return false;
    qfs_plan_claim_any(plan, prefix, "act_quant_scale");
    qfs_plan_claim_any(plan, prefix, "act_quant_zero_point");
    return qfs_plan_add_matrix(plan, name, variant->format, &matrix, error);
}

bool qfs_scheme_torchao(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    g_autofree char *prefix =
        qfs_text_strip_suffix(stored->name, (const char *const[]){"qdata", NULL});
    g_autofree char *name = prefix ? whole_name(prefix) : NULL;

    return !name || claim(plan, name, prefix, error) ||
           qfs_fail_in(error, "tensor \"%s\": torchao: ", name);
}
