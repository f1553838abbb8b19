/*
 * NVIDIA's Model Optimizer: NVFP4 as in nvfp4.h, with the low nibble first and scales row by row.
 * A model may mix that with FP8, which is left to fp8.c, so each layer's types decide.
 *
 * Its exporter can tile the scales, and does not record that. But it leaves settings in the header
 * whenever it was given that option or one of its kin, and tiles all of a file or none.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/scheme/convention/modelopt/nvfp4.h"
#include "codec/scheme/scaled.h"
#include "codec/scheme/tiles.h"

#define METHOD "modelopt*"

struct memo {
    struct qfs_nvfp4_order order;
    bool is_tiling_unknown;
};

static const struct qfs_stored *find_scales(const struct qfs_container *container,
                                            const struct qfs_stored *codes)
{
    return qfs_container_find(container, codes->name,
                              g_str_has_suffix(codes->name, "weight") ? "_scale" : "_weight_scale");
}

/* Sets `*text` to the value that the settings agree on, or to NULL if none gives one. */
static bool read_agreed(const struct qfs_plan *plan, const char *key, const char **text,
                        GError **error)
{
    *text = NULL;
    QFS_EACH_ANNOUNCEMENT (announcement, plan->quantization, METHOD) {
        const char *given = qfs_setting_spelling(qfs_setting(announcement, key));

        if (given && *text && g_ascii_strcasecmp(given, *text) != 0)
            return qfs_fail(error, "the %s in %s disagrees with its other settings", key,
                            announcement->place);
        *text = given ? given : *text;
    }
    return true;
}

/* Tiles are padded, so a layer whose sides do not fill them shows which order it has. */
static void infer_tiling(const struct qfs_container *container, struct memo *memo)
{
    bool has_rows = false;
    bool has_tiles = false;

    for (guint i = 0; i < container->tensors->len; i++) {
        const struct qfs_stored *codes = container->tensors->pdata[i];
        const struct qfs_stored *scales =
            qfs_dtype_is(codes->type, "U8") ? find_scales(container, codes) : NULL;

        if (!scales)
            continue;

        struct qfs_matrix matrix = qfs_nvfp4_matrix(codes, scales);
        bool fits_tiles = qfs_tiles_fit(&matrix, QFS_NVFP4_GROUP);
        bool fits_rows = qfs_nvfp4_tile_rows(&matrix);

        has_rows |= fits_rows && !fits_tiles;
        has_tiles |= fits_tiles && !fits_rows;
    }
    memo->order.has_tiled_scales = has_tiles && !has_rows;
    memo->is_tiling_unknown = has_tiles == has_rows;
}

static bool make_memo(struct qfs_plan *plan, GError **error)
{
    struct memo *memo = qfs_plan_new_memo(plan, sizeof *memo, g_free);
    const char *swaps;
    const char *layout;

    /* SGLang's settings. */
    if (!read_agreed(plan, "swap_weight_nibbles", &swaps, error) ||
        !read_agreed(plan, "checkpoint_weight_scale_layout", &layout, error))
        return false;
    memo->order =
        (struct qfs_nvfp4_order){qfs_is_one_of(swaps, "true"), qfs_is_one_of(layout, "swizzled")};
    /* Codes in ComfyUI's order tend to come with its tiles. */
    if (!layout && (qfs_header_announces(plan->quantization, METHOD) || memo->order.is_high_first))
        infer_tiling(plan->container, memo);
    return true;
}

static bool add(struct qfs_plan *plan, const struct qfs_stored *codes,
                const struct qfs_stored *scales, GError **error)
{
    if (!plan->memo && !make_memo(plan, error))
        return false;

    const struct memo *memo = plan->memo;
    struct qfs_matrix matrix = qfs_nvfp4_matrix(codes, scales);

    if (qfs_scaled_fp8_code(codes->type, NULL))
        return !memo->order.has_tiled_scales || scales->type->block_bytes > 1 ||
               qfs_fail(error, "MXFP8 in a model with swizzled scales is not supported");
    if (!qfs_dtype_is(codes->type, "U8") || !qfs_dtype_is(scales->type, "F8_E4M3"))
        return qfs_fail(error, "%s codes with %s scales are not supported, only NVFP4 and FP8",
                        codes->type->name, scales->type->name);
    if (memo->is_tiling_unknown && qfs_tiles_fit(&matrix, QFS_NVFP4_GROUP))
        return qfs_fail(error,
                        "its scales may be swizzled, and nothing records whether; give "
                        "\"checkpoint_weight_scale_layout\" as \"linear\" or \"swizzled\" in "
                        "the quantization_config of a config.json");
    return qfs_nvfp4_add(plan, codes, scales, memo->order, error);
}

bool qfs_scheme_modelopt(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!qfs_quantization_is(plan->quantization, METHOD) || qfs_scaled_drop_run_time(plan, stored))
        return true;
    /* Those are the codes of another method, which the model may announce as well. */
    if (qfs_dtype_is(stored->type, "I8") &&
        qfs_quantization_is(plan->quantization, "fp8|compressed-tensors|quark"))
        return true;

    const struct qfs_stored *scales = find_scales(plan->container, stored);

    return !scales || add(plan, stored, scales, error) ||
           qfs_fail_in(error, "ModelOpt tensor \"%s\": ", stored->name);
}
