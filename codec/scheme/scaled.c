#include "codec/scheme/scaled.h"

#include "codec/base/size.h"

#include <string.h>

static const char *const activation_parts[] = {
    "input_scale",  "input_zero_point",  "input_global_scale", "input_scale_ub", "scale_input",
    "output_scale", "output_zero_point", "activation_scale",   "qscale_act",     NULL};

static const char *const attention_parts[] = {
    "prob_output_scale", "q_scale",      "k_scale",      "v_scale", "kv_scale", "prob_scale",
    "q_zero_point",      "k_zero_point", "v_zero_point", "k_bias",  "v_bias",   NULL};

struct qfs_block_size qfs_block_size_from_json(const cJSON *pair)
{
    struct qfs_block_size block;

    if (cJSON_IsArray(pair) && cJSON_GetArrayItem(pair, 1) && !cJSON_GetArrayItem(pair, 2) &&
        qfs_json_count(pair->child, &block.rows) &&
        qfs_json_count(pair->child->next, &block.columns) && block.rows && block.columns)
        return block;
    return (struct qfs_block_size){0};
}

bool qfs_block_sizes_add(struct qfs_block_sizes *blocks, struct qfs_block_size size)
{
    for (size_t i = 0; i < blocks->count; i++) {
        if (blocks->sizes[i].rows == size.rows && blocks->sizes[i].columns == size.columns)
            return true;
    }
    if (size.columns > 0 && blocks->count == QFS_BLOCK_SIZES_MAX)
        return false;
    if (size.columns > 0)
        blocks->sizes[blocks->count++] = size;
    return true;
}

bool qfs_scaled_fp8_code(const struct qfs_dtype *type, struct qfs_code *code)
{
    static const struct {
        const char *type;
        enum qfs_code_kind kind;
    } kinds[] = {{"F8_E4M3", QFS_CODE_E4M3},
                 {"F8_E5M2", QFS_CODE_E5M2},
                 {"F8_E4M3FNUZ", QFS_CODE_E4M3_FNUZ}};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!qfs_dtype_is(type, kinds[i].type))
            continue;
        if (code)
            *code = (struct qfs_code){kinds[i].kind, 8};
        return true;
    }
    return false;
}

struct qfs_matrix qfs_scaled_matrix(const struct qfs_stored *codes, struct qfs_code code,
                                    const struct qfs_stored *scales)
{
    struct qfs_matrix matrix = {
        .shape = codes->shape, .code = code, .codes = codes, .scales.stored = scales};

    if (code.kind == QFS_CODE_E2M1 && codes->shape.rank > 0 && codes->values > 0)
        matrix.shape.dims[codes->shape.rank - 1] *= 2;
    /* Before safetensors had a type for powers of two, they were stored as bytes. */
    if (scales && qfs_dtype_is(scales->type, "U8"))
        matrix.scales.type = "F8_E8M0";
    return matrix;
}

/* Rows mean nothing then, and kernels prefer long ones: a convolution's have three values. */
void qfs_scaled_tile_whole(struct qfs_matrix *matrix)
{
    const struct qfs_shape *shape = &matrix->shape;
    uint64_t last = shape->rank ? shape->dims[shape->rank - 1] : 1;
    uint64_t even = qfs_size_common_divisor(qfs_shape_values(shape), 1 << 16);
    bool is_padded = qfs_shape_values(shape) * matrix->code.bits != matrix->codes->size * 8;
    bool keeps_rows = is_padded || matrix->unpacked || (last > even && last <= QFS_COLUMNS_MAX);

    matrix->tiling = (struct qfs_tiling){.columns = keeps_rows ? last : even};
}

/* Whether the scales have the leading dimensions of the matrices, and then these. */
static bool has_grid(const struct qfs_matrix *matrix, uint32_t count, const uint64_t *dims)
{
    const struct qfs_shape *grid = &matrix->scales.stored->shape;
    uint32_t leading = matrix->shape.rank - 2;

    return matrix->shape.rank >= 2 && grid->rank == leading + count &&
           memcmp(grid->dims, matrix->shape.dims, leading * sizeof *dims) == 0 &&
           memcmp(grid->dims + leading, dims, count * sizeof *dims) == 0;
}

bool qfs_scaled_tile_blocks(struct qfs_matrix *matrix, struct qfs_block_size block)
{
    if (matrix->shape.rank < 2 || block.rows == 0 || block.columns == 0)
        return false;

    const uint64_t *sides = matrix->shape.dims + matrix->shape.rank - 2;
    uint64_t down = qfs_size_divide_up(sides[0], block.rows);
    uint64_t across = qfs_size_divide_up(sides[1], block.columns);

    /* ModelOpt keeps the dimensions that it reduced. */
    if (!has_grid(matrix, 2, (uint64_t[]){down, across}) &&
        !has_grid(matrix, 4, (uint64_t[]){down, 1, across, 1}))
        return false;
    matrix->tiling = (struct qfs_tiling){.block_rows = MIN(block.rows, sides[0]),
                                         .block_columns = MIN(block.columns, sides[1])};
    return true;
}

bool qfs_scaled_tiled_alike(const struct qfs_matrix *a, const struct qfs_matrix *b)
{
    uint64_t columns = a->shape.rank ? a->shape.dims[a->shape.rank - 1] : 1;
    uint64_t a_columns = a->tiling.block_columns ? a->tiling.block_columns : columns;
    uint64_t b_columns = b->tiling.block_columns ? b->tiling.block_columns : columns;

    return a->scales.stored->values == 1 ||
           (a->tiling.block_rows == b->tiling.block_rows && a_columns == b_columns);
}

unsigned qfs_scaled_tile_any(struct qfs_matrix *matrix, const struct qfs_block_sizes *blocks)
{
    unsigned fitting = 0;

    for (size_t i = 0; i < blocks->count; i++) {
        struct qfs_matrix trial = *matrix;

        if (qfs_scaled_tile_blocks(&trial, blocks->sizes[i]))
            fitting += fitting == 0 || !qfs_scaled_tiled_alike(matrix, &trial);
        *matrix = trial;
    }
    return fitting;
}

bool qfs_scaled_tile_plainly(struct qfs_matrix *matrix)
{
    if (matrix->scales.stored->values == 1) {
        qfs_scaled_tile_whole(matrix);
        return true;
    }
    if (matrix->shape.rank < 2)
        return false;

    uint64_t rows = matrix->shape.dims[matrix->shape.rank - 2];
    uint64_t columns = matrix->shape.dims[matrix->shape.rank - 1];
    /* Stacked experts may be stored transposed, so a list of scales could be for either side. */
    bool is_ambiguous = matrix->shape.rank > 2 && rows == columns;

    matrix->tiling = (struct qfs_tiling){0};
    if (has_grid(matrix, 0, &rows) || has_grid(matrix, 1, (uint64_t[]){1}))
        return true;
    matrix->tiling.block_rows = 1;
    if (!is_ambiguous && has_grid(matrix, 1, &rows))
        return true;
    matrix->tiling = (struct qfs_tiling){.block_columns = 1};
    return (!is_ambiguous && matrix->shape.rank > 2 && has_grid(matrix, 1, &columns)) ||
           qfs_scaled_tile_blocks(matrix, (struct qfs_block_size){rows, columns}) ||
           qfs_scaled_tile_blocks(matrix, (struct qfs_block_size){1, columns}) ||
           qfs_scaled_tile_blocks(matrix, (struct qfs_block_size){rows, 1});
}

bool qfs_scaled_fail_tiling(const struct qfs_matrix *matrix, const char *expected, GError **error)
{
    g_autoptr(GString) shapes = g_string_new(NULL);

    qfs_shape_print(&matrix->scales.stored->shape, shapes);
    g_string_append(shapes, " for weights of ");
    qfs_shape_print(&matrix->shape, shapes);
    return qfs_fail(error, "its sizes disagree: \"%s\" has the shape %s, which does not fit %s",
                    matrix->scales.stored->name, shapes->str, expected);
}

static void claim_once(struct qfs_plan *plan, const struct qfs_stored *stored)
{
    if (stored && !plan->claimed[stored->index])
        qfs_plan_claim(plan, stored);
}

bool qfs_scaled_add(struct qfs_plan *plan, const char *name, const char *format,
                    const struct qfs_matrix *matrix, GError **error)
{
    const struct qfs_stored *scales = matrix->scales.stored;
    g_autofree char *stem = qfs_text_strip_suffix(name, (const char *const[]){"weight", NULL});
    g_autofree char *prefix = stem ? g_strdup(stem) : g_strconcat(name, "_", NULL);

    if (scales->type->class == QFS_DTYPE_EXACT && !matrix->scales.type)
        return qfs_fail(error, "\"%s\" is %s, which is no type for scales", scales->name,
                        scales->type->name);
    for (const char *const *part = activation_parts; *part; part++)
        claim_once(plan, qfs_container_find(plan->container, prefix, *part));
    claim_once(plan, matrix->codes);
    claim_once(plan, scales);
    return qfs_plan_add_matrix(plan, name, format, matrix, error);
}

bool qfs_scaled_add_fp8(struct qfs_plan *plan, const struct qfs_stored *codes,
                        const struct qfs_stored *scales, GError **error)
{
    struct qfs_code code;

    if (!qfs_scaled_fp8_code(codes->type, &code))
        return qfs_fail(error, "it is %s and should be FP8", codes->type->name);

    struct qfs_matrix matrix = qfs_scaled_matrix(codes, code, scales);

    if (!qfs_scaled_tile_plainly(&matrix))
        return qfs_scaled_fail_tiling(&matrix, "a scale for the tensor or each row", error);
    return qfs_scaled_add(plan, codes->name, "FP8", &matrix, error);
}

bool qfs_scaled_drop_run_time(struct qfs_plan *plan, const struct qfs_stored *stored)
{
    const char *dot = strrchr(stored->name, '.');
    const char *leaf = dot ? dot + 1 : stored->name;
    /* Vision models have a k_bias or v_bias of their own; ModelOpt's are in the projections. */
    bool is_parameter = g_str_has_suffix(leaf, "_bias") && !strstr(stored->name, "_proj.");

    if (is_parameter ||
        (!g_strv_contains(activation_parts, leaf) && !g_strv_contains(attention_parts, leaf)))
        return false;
    qfs_plan_claim(plan, stored);
    return true;
}
