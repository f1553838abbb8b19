/*
 * NVIDIA's Model Optimizer. For a matrix X.weight in NVFP4:
 *
 *   X.weight            U8, [rows, columns / 2]: E2M1 codes, low nibble first
 *   X.weight_scale      F8_E4M3, for each 16 or 32 values of a row
 *   X.weight_scale_2    one number, which multiplies the scales
 *
 * In FP8 it has no second scale. A model may mix the two, so each layer's types decide. ComfyUI
 * uses the same names for another layout, so the model must announce ModelOpt.
 */
#include "codec/scheme/scheme.h"

#include "codec/scheme/numbers.h"
#include "codec/scheme/scaled.h"

static bool add_nvfp4(struct qfs_plan *plan, const struct qfs_stored *codes,
                      const struct qfs_stored *scales, GError **error)
{
    const struct qfs_stored *second = qfs_plan_require(plan, codes->name, "_scale_2", NULL, error);
    struct qfs_matrix matrix =
        qfs_scaled_matrix(codes, (struct qfs_code){QFS_CODE_E2M1, 4}, scales);
    float factor;

    if (!second || !qfs_stored_number(second, &factor, error))
        return false;
    if (!qfs_scaled_tile_blocks(&matrix, (struct qfs_block_size){1, 16}) &&
        !qfs_scaled_tile_blocks(&matrix, (struct qfs_block_size){1, 32}))
        return qfs_scaled_fail_tiling(&matrix, "groups of 16 or 32", error);
    matrix.scales.times = &factor;
    return qfs_scaled_add(plan, codes->name, "NVFP4", &matrix, error);
}

/* Its configs give no block size: MXFP8 and FP8_PB_WO each have just one. */
static struct qfs_block_size fp8_block(const struct qfs_stored *scales)
{
    return qfs_dtype_is(scales->type, "U8") ? (struct qfs_block_size){1, 32}
                                            : (struct qfs_block_size){128, 128};
}

static bool add(struct qfs_plan *plan, const struct qfs_stored *codes,
                const struct qfs_stored *scales, GError **error)
{
    if (qfs_scaled_fp8_code(codes->type, NULL))
        return qfs_scaled_add_fp8(plan, codes, scales, fp8_block(scales), error);
    if (qfs_dtype_is(codes->type, "U8") && qfs_dtype_is(scales->type, "F8_E4M3"))
        return add_nvfp4(plan, codes, scales, error);
    return qfs_fail(error, "%s codes with %s scales are not supported, only NVFP4 and FP8",
                    codes->type->name, scales->type->name);
}

bool qfs_scheme_modelopt(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!qfs_quantization_is(plan->quantization, "modelopt*") ||
        qfs_scaled_drop_run_time(plan, stored) || !g_str_has_suffix(stored->name, "weight"))
        return true;

    const struct qfs_stored *scales = qfs_container_find(plan->container, stored->name, "_scale");

    return !scales || add(plan, stored, scales, error) ||
           qfs_fail_in(error, "ModelOpt tensor \"%s\": ", stored->name);
}
