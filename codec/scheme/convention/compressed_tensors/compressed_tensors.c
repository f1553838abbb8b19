/*
 * compressed-tensors, which llm-compressor writes. For a matrix X.weight, or a stack of them:
 *
 *   X.weight or X.weight_packed    I8 or FP8; or integers in I32 words, or two FP4 codes in a U8
 *   X.weight_shape                 with I32 words
 *   X.weight_scale                 for the tensor, or each row, group or block; U8 is E8M0
 *   X.weight_global_scale          NVFP4: one number, which divides the scales
 *   X.weight_zero_point            unless it is symmetric
 *   X.weight_g_idx                 with act-order: the group of each column
 *
 * The config assigns layers to its groups by Python class, which a file does not record. So a layer
 * takes the group that fits its tensors, and is refused if two that fit would decode it
 * differently.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/scheme/convention/compressed_tensors/config.h"
#include "codec/scheme/convention/compressed_tensors/packing.h"
#include "codec/tensor/numbers.h"

static bool is_in_words(const struct qfs_matrix *matrix)
{
    return qfs_dtype_is(matrix->codes->type, "I32");
}

static bool read_shape(struct qfs_plan *plan, const char *name, struct qfs_shape *shape,
                       GError **error)
{
    const struct qfs_stored *stored = qfs_container_find(plan->container, name, "_shape");
    struct qfs_record record;
    uint32_t narrow[QFS_RANK_MAX];

    if (!stored || !qfs_dtype_is(stored->type, "I32") || stored->size > sizeof narrow)
        return qfs_plan_record(plan, name, "_shape", &record, error) &&
               qfs_record_shape(&record, record.count, shape, error);
    qfs_plan_claim(plan, stored);
    if (!qfs_source_read(stored->source, narrow, stored->size, stored->offset, error))
        return false;
    for (shape->rank = 0; shape->rank < stored->values; shape->rank++)
        shape->dims[shape->rank] = narrow[shape->rank];
    return true;
}

/* All that the tensors say without the config: not the tiling, nor the width of packed integers. */
static bool read_codes(struct qfs_plan *plan, const char *name, struct qfs_matrix *matrix,
                       GError **error)
{
    const struct qfs_stored *packed = qfs_plan_claim_any(plan, name, "_packed");
    const struct qfs_stored *codes =
        packed ? packed : qfs_plan_require(plan, name, "", NULL, error);
    const struct qfs_stored *scales =
        codes ? qfs_plan_require(plan, name, "_scale", NULL, error) : NULL;
    struct qfs_code code;

    if (!scales)
        return false;
    if (packed && qfs_dtype_is(codes->type, "U8"))
        code = (struct qfs_code){QFS_CODE_E2M1, 4};
    else if (qfs_dtype_is(codes->type, packed ? "I32" : "I8"))
        code = (struct qfs_code){packed ? QFS_CODE_UNSIGNED : QFS_CODE_SIGNED, 8};
    else if (packed || !qfs_scaled_fp8_code(codes->type, &code))
        return qfs_fail(error, "\"%s\" is %s, which is no type for its codes", codes->name,
                        codes->type->name);
    *matrix = qfs_scaled_matrix(codes, code, scales);
    matrix->offsets.stored = qfs_plan_claim_any(plan, name, "_zero_point");
    if (is_in_words(matrix))
        return read_shape(plan, name, &matrix->shape, error);
    qfs_plan_claim_any(plan, name, "_shape");
    return true;
}

static bool apply_kind(struct qfs_matrix *matrix, const struct qfs_compressed_kind *kind)
{
    bool is_float = matrix->code.kind > QFS_CODE_SIGNED;

    if (kind->is_float != is_float || (is_float && kind->bits != matrix->code.bits) ||
        (kind->has_zero_points && !matrix->offsets.stored))
        return false;
    if (is_in_words(matrix)) {
        matrix->code = (struct qfs_code){QFS_CODE_UNSIGNED, kind->bits, 1 << (kind->bits - 1)};
        if (!qfs_compressed_packing_fits(matrix, kind->may_have_gaps))
            return false;
    }
    if (kind->block.rows)
        return qfs_scaled_tile_blocks(matrix, kind->block);
    return qfs_scaled_tile_plainly(matrix);
}

static const struct qfs_compressed_kind *
choose_kind(struct qfs_matrix *matrix, const struct qfs_compressed_config *config, GError **error)
{
    const struct qfs_matrix bare = *matrix;
    const struct qfs_compressed_kind *chosen = NULL;

    for (const struct qfs_compressed_kind *kind = config->kinds;
         kind < config->kinds + config->count; kind++) {
        struct qfs_matrix trial = bare;

        if (!apply_kind(&trial, kind))
            continue;
        if (chosen &&
            (matrix->code.bits != trial.code.bits || !qfs_scaled_tiled_alike(matrix, &trial)))
            return qfs_null(qfs_fail(error, "two of the config_groups fit it, and they disagree"));
        *matrix = trial;
        chosen = chosen && !chosen->is_reordered ? chosen : kind;
    }
    return chosen ? chosen
                  : qfs_null(qfs_scaled_fail_tiling(
                        &bare, "any of the config_groups with such codes and zero points", error));
}

/* A layer that was not reordered may still have the tensor, filled with -1. */
static bool read_order(struct qfs_plan *plan, const char *name, bool is_needed,
                       struct qfs_matrix *matrix, GError **error)
{
    const struct qfs_stored *groups = qfs_plan_claim_any(plan, name, "_g_idx");
    int32_t first = 0;

    if (!groups && is_needed)
        return qfs_fail(error, "it has actorder, and its companion \"%s_g_idx\" is missing", name);
    if (groups && groups->size >= sizeof first &&
        !qfs_source_read(groups->source, &first, sizeof first, groups->offset, error))
        return false;
    matrix->groups = first == -1 ? NULL : groups;
    return true;
}

static const char *format_of(const struct qfs_matrix *matrix)
{
    static const char *const integers[] = {"W1", "W2", "W3", "W4", "W5", "W6", "W7", "W8"};

    if (matrix->code.kind == QFS_CODE_E2M1)
        return matrix->scales.over ? "NVFP4" : "MXFP4";
    return matrix->code.kind > QFS_CODE_SIGNED ? "FP8" : integers[matrix->code.bits - 1];
}

static bool claim(struct qfs_plan *plan, const char *name, GError **error)
{
    const struct qfs_compressed_config *config = plan->memo;
    const struct qfs_stored *global = qfs_plan_claim_any(plan, name, "_global_scale");
    struct qfs_matrix matrix;
    float divisor;
    const struct qfs_compressed_kind *kind =
        read_codes(plan, name, &matrix, error) ? choose_kind(&matrix, config, error) : NULL;

    if (!kind || !read_order(plan, name, kind->is_reordered, &matrix, error) ||
        (is_in_words(&matrix) &&
         !qfs_compressed_unpack(plan, &matrix, kind->may_have_gaps, error)) ||
        (global && !qfs_stored_number(global, &divisor, error)))
        return false;
    if (!global && qfs_dtype_is(matrix.scales.stored->type, "F8_E4M3"))
        return qfs_fail(error, "its companion \"%s_global_scale\" is missing", name);
    matrix.scales.over = global ? &divisor : NULL;
    return qfs_scaled_add(plan, name, format_of(&matrix), &matrix, error);
}

static bool read_config(struct qfs_plan *plan, GError **error)
{
    return plan->memo || qfs_compressed_config_read(
                             qfs_plan_new_memo(plan, sizeof(struct qfs_compressed_config), g_free),
                             plan->quantization, error);
}

bool qfs_scheme_compressed_tensors(struct qfs_plan *plan, const struct qfs_stored *stored,
                                   GError **error)
{
    bool is_auto_rounds = qfs_dtype_is(stored->type, "U8") &&
                          g_str_has_suffix(stored->name, "_packed") &&
                          qfs_quantization_is(plan->quantization, QFS_AUTO_ROUND);

    if ((!is_auto_rounds && !qfs_quantization_is(plan->quantization, "compressed-tensors")) ||
        qfs_scaled_drop_run_time(plan, stored))
        return true;
    /* A transform matters even to a model that has no quantized layer. */
    if (!read_config(plan, error))
        return false;
    if (g_str_has_suffix(stored->name, ".bitmask"))
        return qfs_fail(error, "compressed-tensors tensor \"%s\": sparse formats are not supported",
                        stored->name);

    g_autofree char *name =
        qfs_text_strip_suffix(stored->name, (const char *const[]){"_packed", "_scale", NULL});

    return !name || !g_str_has_suffix(name, "weight") || claim(plan, name, error) ||
           qfs_fail_in(error, "compressed-tensors tensor \"%s\": ", name);
}
