/*
 * Kyutai's PyTorch q8, which is bitsandbytes' row-wise INT8. For a matrix N:
 *
 *   N        I8, [rows, columns]
 *   N_scb    F32, [rows]: the magnitude that a code of 127 stands for
 */
#include "codec/scheme/scheme.h"

#include "codec/kernel/method.h"

static const char suffix[] = "_scb";

static bool claim(struct qfs_plan *plan, const char *name, GError **error)
{
    const struct qfs_stored *codes = qfs_plan_require(plan, name, "", "I8", error);
    const struct qfs_stored *scales =
        codes ? qfs_plan_require(plan, name, suffix, "F32", error) : NULL;

    if (!scales)
        return false;
    if (codes->shape.rank != 2 || codes->shape.dims[1] == 0 || codes->shape.dims[1] > QFS_GROUP_MAX)
        return qfs_fail(error, "it should be a matrix with 1 to %d columns", QFS_GROUP_MAX);

    struct qfs_method method = qfs_method_int8((uint32_t)codes->shape.dims[1], 1.0F / 127);

    plan->quantized = true;
    return qfs_plan_add(plan, name, "q8", &codes->shape, &method,
                        (const struct qfs_stored *[]){codes, scales}, 0, error);
}

bool qfs_scheme_moshi_q8(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    g_autofree char *name =
        qfs_text_strip_suffix(stored->name, (const char *const[]){suffix, NULL});

    return !name || !g_str_has_suffix(name, "weight") || claim(plan, name, error) ||
           qfs_fail_in(error, "tensor \"%s\": ", name);
}
