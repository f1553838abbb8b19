/*
 * FP8 as transformers, vLLM, DeepSeek, Mistral, ModelOpt, Quark and AutoRound store it. For a
 * matrix X.weight, or a stack under any name:
 *
 *   X.weight              F8_E4M3 or F8_E5M2; or I8 with two FP4 codes, and a scale for each 32
 *   X.weight_scale_inv    for the tensor, for each row, or for each block that the settings give
 *
 * The scales multiply, whichever of their several names they have; only GPTQModel's divide.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/scheme/scaled.h"
#include "codec/tensor/numbers.h"

#include <string.h>

/* What the settings say. */
struct memo {
    struct qfs_block_sizes blocks;
    bool divides, is_fnuz, has_other_experts;
};

static void read_announcement(const struct qfs_announcement *announcement, struct memo *memo)
{
    const char *experts = qfs_setting_text(announcement, "expert_dtype");

    /* AutoRound's group_size may be a pair too. */
    qfs_block_sizes_add(&memo->blocks,
                        qfs_block_size_from_json(qfs_setting(announcement, "weight_block_size")));
    qfs_block_sizes_add(&memo->blocks,
                        qfs_block_size_from_json(qfs_setting(announcement, "group_size")));
    /* These give no size for MXFP8, nor ModelOpt for its blocks: each has just one. */
    if (qfs_announces(announcement, "mxfp8|modelopt*|" QFS_AUTO_ROUND))
        qfs_block_sizes_add(&memo->blocks, (struct qfs_block_size){1, 32});
    if (qfs_announces(announcement, "modelopt*"))
        qfs_block_sizes_add(&memo->blocks, (struct qfs_block_size){128, 128});
    memo->divides |= qfs_setting(announcement, "weight_scale_semantics") != NULL;
    memo->is_fnuz |= qfs_is_one_of(qfs_setting_text(announcement, "fmt"), "*fnuz") ||
                     qfs_is_one_of(qfs_setting_text(announcement, "format"), "*fnuz");
    memo->has_other_experts |= experts && !qfs_is_one_of(experts, "fp4|mxfp4");
}

static const struct memo *settings_of(struct qfs_plan *plan)
{
    if (!plan->memo) {
        struct memo *memo = qfs_plan_new_memo(plan, sizeof *memo, g_free);
        const char *experts =
            qfs_json_string(qfs_json_get(plan->quantization->config, "expert_dtype"));

        memo->has_other_experts = experts && !qfs_is_one_of(experts, "fp4|mxfp4");
        for (size_t i = 0; i < plan->quantization->count; i++)
            read_announcement(&plan->quantization->announcements[i], memo);
    }
    return plan->memo;
}

static const struct qfs_stored *find_first(const struct qfs_container *container, const char *name,
                                           const char *const *suffixes)
{
    const struct qfs_stored *found = NULL;

    while (!found && *suffixes)
        found = qfs_container_find(container, name, *suffixes++);
    return found;
}

/* A large table T may be cut into T.shard_0.weight and so on, which share one T.weight_scale. */
static const struct qfs_stored *find_shared(const struct qfs_container *container,
                                            const char *prefix)
{
    const char *shard = g_strrstr(prefix, ".shard_");

    if (!shard || strchr(shard + 1, '.') != prefix + strlen(prefix) - 1)
        return NULL;

    g_autofree char *table = g_strndup(prefix, (gsize)(shard - prefix));
    const struct qfs_stored *scale = find_first(
        container, table, (const char *const[]){".weight_scale", ".weight_scale_inv", NULL});

    return scale && scale->values == 1 ? scale : NULL;
}

static const struct qfs_stored *find_scales(const struct qfs_plan *plan,
                                            const struct qfs_stored *codes)
{
    static const char *const of_experts[] = {
        "_scale_inv", "_weight_scale_inv", "_weight_scale", ".weight_scale", "_scale", NULL};
    static const char *const of_weight[] = {"weight_scale_inv", "weight_scale", "qscale_weight",
                                            NULL};
    const struct qfs_container *container = plan->container;
    g_autofree char *prefix =
        qfs_text_strip_suffix(codes->name, (const char *const[]){"weight", NULL});

    if (!prefix)
        return codes->shape.rank >= 3 ? find_first(container, codes->name, of_experts)
                                      : qfs_container_find(container, codes->name, "_scale_inv");

    const struct qfs_stored *scales = find_first(container, prefix, of_weight);

    /* DeepSeek's own name is too common to trust without its config. */
    if (!scales && qfs_quantization_is(plan->quantization, "fp8"))
        scales = qfs_container_find(container, prefix, "scale");
    return scales ? scales : find_shared(container, prefix);
}

static bool add_fp4(struct qfs_plan *plan, const struct qfs_stored *codes,
                    const struct qfs_stored *scales, GError **error)
{
    struct qfs_matrix matrix =
        qfs_scaled_matrix(codes, (struct qfs_code){QFS_CODE_E2M1, 4}, scales);

    if (settings_of(plan)->has_other_experts)
        return qfs_fail(error, "it is I8, and the expert_dtype is not \"fp4\"");
    if (!qfs_scaled_tile_blocks(&matrix, (struct qfs_block_size){1, 32}))
        return qfs_scaled_fail_tiling(&matrix, "FP4 in groups of 32", error);
    return qfs_scaled_add(plan, codes->name, "MXFP4", &matrix, error);
}

static bool has_shape(const struct qfs_stored *stored, uint64_t a, uint64_t b, uint64_t c)
{
    const uint64_t *dims = stored->shape.dims;

    return stored->shape.rank == 3 && dims[0] == a && dims[1] == b && dims[2] == c;
}

/* FBGEMM gives the scales of this stack's columns the shape that those of its rows would have. */
static bool tile_fbgemm_experts(const struct qfs_plan *plan, struct qfs_matrix *matrix)
{
    const uint64_t *dims = matrix->shape.dims;

    if (matrix->shape.rank != 3 || !g_str_has_suffix(matrix->codes->name, ".down_proj") ||
        !qfs_quantization_is(plan->quantization, "fbgemm_fp8") ||
        !has_shape(matrix->scales.stored, dims[0], dims[2], 1))
        return false;
    matrix->tiling = (struct qfs_tiling){.block_columns = 1};
    return true;
}

/* transformers keeps the scale of each expert's gate, and that of its up, when it joins the two. */
static bool tile_halves(struct qfs_matrix *matrix)
{
    const uint64_t *dims = matrix->shape.dims;

    return matrix->shape.rank == 3 && dims[1] % 2 == 0 &&
           g_str_has_suffix(matrix->scales.stored->name, "gate_up_proj_scale_inv") &&
           qfs_scaled_tile_blocks(matrix, (struct qfs_block_size){dims[1] / 2, dims[2]});
}

static bool tile(struct qfs_plan *plan, struct qfs_matrix *matrix, GError **error)
{
    const struct qfs_block_sizes *blocks = &settings_of(plan)->blocks;

    if (tile_fbgemm_experts(plan, matrix))
        return true;

    unsigned fitting = qfs_scaled_tile_any(matrix, blocks);

    if (fitting > 1)
        return qfs_fail(error, "its settings give two block sizes that fit it, and they disagree");
    return fitting == 1 || qfs_scaled_tile_plainly(matrix) ||
           (blocks->count == 0 && tile_halves(matrix)) ||
           qfs_scaled_fail_tiling(
               matrix, blocks->count ? "its block size" : "rows, and no config gives a block size",
               error);
}

/* The largest weight becomes a code of some hundreds, so a scale that divides is above 1. */
static bool check_divisor(const struct qfs_stored *scales, GError **error)
{
    float first;

    return qfs_stored_first_number(scales, &first, error) &&
           (first >= 1 ||
            qfs_fail(error, "its weight_scale_semantics say that \"%s\" divides, but it is below 1",
                     scales->name));
}

static bool add_fp8(struct qfs_plan *plan, const struct qfs_stored *codes, struct qfs_code code,
                    const struct qfs_stored *scales, GError **error)
{
    struct qfs_matrix matrix = qfs_scaled_matrix(codes, code, scales);

    if (settings_of(plan)->is_fnuz && code.kind != QFS_CODE_E4M3_FNUZ)
        return qfs_fail(error, "it is %s, but its settings announce FNUZ", codes->type->name);
    matrix.divides = settings_of(plan)->divides;
    return tile(plan, &matrix, error) && (!matrix.divides || check_divisor(scales, error)) &&
           qfs_scaled_add(plan, codes->name, "FP8", &matrix, error);
}

bool qfs_scheme_fp8(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    bool is_announced = qfs_quantization_is(plan->quantization, "*fp8|" QFS_AUTO_ROUND);
    bool is_fp4 =
        qfs_dtype_is(stored->type, "I8") && qfs_quantization_is(plan->quantization, "fp8");
    struct qfs_code code;

    if (is_announced && qfs_scaled_drop_run_time(plan, stored))
        return true;
    if (!is_fp4 && !qfs_scaled_fp8_code(stored->type, &code))
        return true;

    const struct qfs_stored *scales = find_scales(plan, stored);

    return !scales ||
           (is_fp4 ? add_fp4(plan, stored, scales, error)
                   : add_fp8(plan, stored, code, scales, error)) ||
           qfs_fail_in(error, "FP8 tensor \"%s\": ", stored->name);
}
