/*
 * bitsandbytes' LLM.int8. Outliers are found at run time, so none are stored. For a layer X:
 *
 *   X.weight           I8, [rows, columns]
 *   X.SCB              F32, [rows]: the magnitude that a code of 127 stands for
 *   X.weight_format    optional: 0 for rows, or 1 to 3 for the tilings of particular GPUs
 */
#include "codec/scheme/convention/bitsandbytes/llm_int8.h"

#include "codec/kernel/method.h"
#include "codec/scheme/convention/conventions.h"
#include "codec/tensor/numbers.h"

bool qfs_llm_int8_add(struct qfs_plan *plan, const char *name, const char *stem, const char *suffix,
                      const char *format, GError **error)
{
    const struct qfs_stored *codes = qfs_plan_require(plan, name, "", "I8", error);
    const struct qfs_stored *scales =
        codes ? qfs_plan_require(plan, stem, suffix, "F32", error) : NULL;

    if (!scales)
        return false;
    if (codes->shape.rank != 2 || codes->shape.dims[1] == 0 || codes->shape.dims[1] > QFS_GROUP_MAX)
        return qfs_fail(error, "it should be a matrix with 1 to %d columns", QFS_GROUP_MAX);

    struct qfs_method method = qfs_method_int8((uint32_t)codes->shape.dims[1], 1.0F / 127);

    plan->quantized = true;
    return qfs_plan_add(plan, name, format, &codes->shape, &method,
                        (const struct qfs_stored *[]){codes, scales}, 0, error);
}

static bool check_order(struct qfs_plan *plan, const char *name, GError **error)
{
    const struct qfs_stored *stored = qfs_plan_claim_any(plan, name, "_format");
    float order = 0;

    if (stored && !qfs_stored_number(stored, &order, error))
        return false;
    return order == 0 ||
           qfs_fail(error, "its weight_format is %g, a GPU's tiling, which is not supported",
                    (double)order);
}

bool qfs_scheme_llm_int8(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!g_str_equal(stored->name, "SCB") && !g_str_has_suffix(stored->name, ".SCB"))
        return true;

    g_autofree char *prefix =
        qfs_text_strip_suffix(stored->name, (const char *const[]){"SCB", NULL});
    g_autofree char *name = g_strconcat(prefix ? prefix : "", "weight", NULL);

    return (check_order(plan, name, error) &&
            qfs_llm_int8_add(plan, name, stored->name, "", "LLM.int8", error)) ||
           qfs_fail_in(error, "LLM.int8 tensor \"%s\": ", name);
}
