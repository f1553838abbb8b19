/*
 * gpt-oss's experts. For a stack N of E matrices, each stored as R rows of G groups:
 *
 *   N_blocks   U8 [E, R, G, 16], two E2M1 codes a byte with the lower first, unlike GGUF's MXFP4
 *   N_scales   U8 [E, R, G], E8M0
 *
 * Unquantized, N holds the transpose of each matrix.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/base/size.h"
#include "codec/scheme/matrix.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

enum {
    GROUP = 32,
};

static bool shapes_agree(const struct qfs_shape *blocks, const struct qfs_shape *scales)
{
    return blocks->rank == 4 && blocks->dims[3] == GROUP / 2 && scales->rank == 3 &&
           memcmp(blocks->dims, scales->dims, 3 * sizeof *blocks->dims) == 0;
}

/* Once transposed, each matrix takes as much memory as a tensor. */
static bool count_matrices(struct qfs_plan *plan, uint64_t more, GError **error)
{
    uint64_t *count = plan->memo ? plan->memo : qfs_plan_new_memo(plan, sizeof *count, g_free);

    *count = qfs_size_add(*count, more);
    return *count <= QFS_TENSORS_MAX ||
           qfs_fail(error, "the model has more matrices than the limit of %d", QFS_TENSORS_MAX);
}

static bool claim(struct qfs_plan *plan, const char *name, GError **error)
{
    const struct qfs_stored *blocks = qfs_plan_require(plan, name, "_blocks", "U8", error);
    const struct qfs_stored *scales =
        blocks ? qfs_plan_require(plan, name, "_scales", "U8", error) : NULL;

    if (!scales)
        return false;
    if (!qfs_quantization_is(plan->quantization, "mxfp4"))
        return qfs_fail(error, "it needs a config.json whose quant_method is \"mxfp4\"");
    if (!shapes_agree(&blocks->shape, &scales->shape))
        return qfs_fail(error, "its blocks should be [E, R, G, 16] and its scales [E, R, G]");

    const uint64_t *dims = scales->shape.dims;
    struct qfs_matrix matrix = {
        .shape = {3, {dims[0], dims[1], qfs_size_multiply(dims[2], GROUP)}},
        .tiling = {.block_rows = 1, .block_columns = GROUP},
        .code = {QFS_CODE_E2M1, 4},
        .codes = blocks,
        .scales = {scales, "F8_E8M0"},
    };

    return count_matrices(plan, dims[0], error) &&
           qfs_plan_add_matrix(plan, name, "MXFP4", &matrix, error) &&
           qfs_tensor_transpose(plan->tensors->pdata[plan->tensors->len - 1], error);
}

bool qfs_scheme_mxfp4(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    g_autofree char *name =
        qfs_text_strip_suffix(stored->name, (const char *[]){"_blocks", "_scales", NULL});

    if (!name || !g_str_has_suffix(name, "_proj") || !qfs_dtype_is(stored->type, "U8"))
        return true;
    return claim(plan, name, error) || qfs_fail_in(error, "MXFP4 tensor \"%s\": ", name);
}
