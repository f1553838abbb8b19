/*
 * FP8 as transformers, vLLM, DeepSeek and Mistral store it. For a matrix X.weight, or a stack:
 *
 *   X.weight              F8_E4M3 or F8_E5M2; or I8 with two FP4 codes, and a scale for each 32
 *   X.weight_scale_inv    for the tensor, for each row, or for each block of weight_block_size
 *
 * The scales multiply, whichever of their several names they have. FP8 with none is just cast.
 */
#include "codec/scheme/scheme.h"

#include "codec/kernel/method.h"
#include "codec/scheme/scaled.h"

#include <string.h>

static const struct qfs_stored *find_scales(const struct qfs_plan *plan, const char *name)
{
    const struct qfs_container *container = plan->container;
    const struct qfs_stored *scales = qfs_container_find(container, name, "_scale_inv");
    g_autofree char *prefix = qfs_text_strip_suffix(name, (const char *const[]){"weight", NULL});

    if (scales || !prefix)
        return scales;
    scales = qfs_container_find(container, prefix, "weight_scale");
    if (!scales)
        scales = qfs_container_find(container, prefix, "qscale_weight");
    /* DeepSeek's own name is too common to trust without its config. */
    if (!scales && qfs_quantization_is(plan->quantization, "fp8"))
        scales = qfs_container_find(container, prefix, "scale");
    return scales;
}

static bool add_fp4(struct qfs_plan *plan, const struct qfs_stored *codes,
                    const struct qfs_stored *scales, GError **error)
{
    struct qfs_matrix matrix =
        qfs_scaled_matrix(codes, (struct qfs_code){QFS_CODE_E2M1, 4}, scales);

    if (!qfs_scaled_tile_blocks(&matrix, (struct qfs_block_size){1, 32}))
        return qfs_scaled_fail_tiling(&matrix, "FP4 in groups of 32", error);
    return qfs_scaled_add(plan, codes->name, "MXFP4", &matrix, error);
}

static struct qfs_block_size announced_block(struct qfs_plan *plan)
{
    if (!plan->memo) {
        struct qfs_block_size block = qfs_block_size_from_json(
            qfs_json_get(plan->quantization->settings, "weight_block_size"));

        plan->memo = g_memdup2(&block, sizeof block);
        plan->free_memo = g_free;
    }
    return *(struct qfs_block_size *)plan->memo;
}

bool qfs_scheme_fp8(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    bool is_announced = qfs_quantization_is(plan->quantization, "*fp8");
    bool is_fp4 = is_announced && qfs_dtype_is(stored->type, "I8");

    if (is_announced && qfs_scaled_drop_run_time(plan, stored))
        return true;
    if (!is_fp4 && !qfs_scaled_fp8_code(stored->type, NULL))
        return true;

    const struct qfs_stored *scales = find_scales(plan, stored->name);

    return !scales ||
           (is_fp4 ? add_fp4(plan, stored, scales, error)
                   : qfs_scaled_add_fp8(plan, stored, scales, announced_block(plan), error)) ||
           qfs_fail_in(error, "FP8 tensor \"%s\": ", stored->name);
}

/*
 * The name of the tensor that this one would scale, to judge by its own: X.weight for X.scales or
 * X.weight_quantizer._scale, and X.experts for X.experts_scale. NULL if it does not look like one.
 */
static char *scaled_by(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *leaf = dot ? dot + 1 : name;
    const char *word = strstr(leaf, "scale");
    const char *weight = g_strrstr(name, ".weight");

    if (!word)
        return NULL;
    if (weight)
        return g_strndup(name, (gsize)(weight - name) + strlen(".weight"));
    if (word - leaf < 3) /* scale, _scale, qscale, w_scale */
        return g_strdup_printf("%.*sweight", (int)(leaf - name), name);

    const char *qualifier = strstr(leaf, "_weight_");

    return g_strndup(name, (gsize)((qualifier ? qualifier : word - 1) - name));
}

/* From the name of a tensor to an unclaimed one that looks like its scales. */
static GHashTable *stray_scales(struct qfs_plan *plan)
{
    if (plan->memo)
        return plan->memo;
    plan->memo = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    plan->free_memo = (GDestroyNotify)g_hash_table_unref;
    for (guint i = 0; i < plan->container->tensors->len; i++) {
        struct qfs_stored *stored = plan->container->tensors->pdata[i];
        char *owner = plan->claimed[i] ? NULL : scaled_by(stored->name);

        if (owner)
            g_hash_table_insert(plan->memo, owner, stored);
    }
    return plan->memo;
}

static bool check_unscaled(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    const struct qfs_quantization *quantization = plan->quantization;
    const struct qfs_stored *stray = g_hash_table_lookup(stray_scales(plan), stored->name);

    if (stray)
        return qfs_fail(error, "\"%s\" may be its scales, in a convention that is not supported",
                        stray->name);
    if (qfs_quantization_is(quantization, "*fp8") ||
        qfs_quantization_is(quantization, "modelopt*") ||
        qfs_quantization_is(quantization, "compressed-tensors"))
        return qfs_fail(error, "its scales are missing, though %s announces %.200s",
                        quantization->found_in, quantization->method);
    return true;
}

static bool add_unscaled(struct qfs_plan *plan, const struct qfs_stored *stored,
                         struct qfs_code code, GError **error)
{
    struct qfs_matrix matrix = qfs_scaled_matrix(stored, code, NULL);
    struct qfs_method any;

    if (stored->shape.rank >= 2 && !check_unscaled(plan, stored, error))
        return false;
    qfs_plan_claim(plan, stored);
    if (stored->values == 0)
        return qfs_method_for_type("F16", &any) &&
               qfs_plan_add(plan, stored->name, "FP8", &stored->shape, &any, &stored, 0, error);
    qfs_scaled_tile_whole(&matrix);
    return qfs_plan_add_matrix(plan, stored->name, "FP8", &matrix, error);
}

bool qfs_scheme_fp8_unscaled(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    struct qfs_code code;

    return !qfs_scaled_fp8_code(stored->type, &code) || add_unscaled(plan, stored, code, error) ||
           qfs_fail_in(error, "FP8 tensor \"%s\": ", stored->name);
}
