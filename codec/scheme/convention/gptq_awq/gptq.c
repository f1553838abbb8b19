/*
 * GPTQ, as AutoGPTQ, GPTQModel and AutoRound write it. Beside what qweight.h describes:
 *
 *   L.qweight   [K * bits / 32, N]: each column is a stream of codes, lowest bits first
 *   L.qzeros    see gptq_zeros.h
 *   L.g_idx     I32, [K], optional: each column's group
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/base/size.h"
#include "codec/scheme/convention/gptq_awq/gptq_zeros.h"
#include "codec/tensor/transpose/transpose.h"

enum {
    LINES_AT_ONCE = 64,
};

static const char *const formats[] = {[2] = "gptq2", [3] = "gptq3", [4] = "gptq4", [8] = "gptq8"};

/* A stored line has one word of every row. */
static bool transpose(const struct qfs_derived *derived, struct qfs_strip strip, void *rows,
                      GError **error)
{
    size_t piece = strip.count * 4;
    size_t pitch = qfs_transpose_pitch(piece);
    size_t stride = derived->rows * 4;
    uint64_t lines = strip.size / 4;
    g_autofree char *stored = g_malloc(MIN(lines, LINES_AT_ONCE) * pitch);

    for (uint64_t line = 0; line < lines; line += LINES_AT_ONCE) {
        uint64_t taken = MIN(lines - line, LINES_AT_ONCE);

        if (!qfs_place_read_spaced(&derived->stored, stored, pitch, piece,
                                   (strip.left / 4 + line) * stride + strip.first * 4, stride,
                                   taken, error))
            return false;
        qfs_transpose(&(struct qfs_transposition){4, taken, strip.count, stored, pitch,
                                                  (char *)rows + line * 4, strip.size});
    }
    return true;
}

static bool transpose_on(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                         struct qfs_device_rows rows, GError **error)
{
    return qfs_qweight_transpose_on(derived, first, count, rows,
                                    (struct qfs_step){QFS_STEP_TRANSPOSE_32, .parameter = 4},
                                    error);
}

static bool fits_bits(const struct qfs_qweight *qweight, const struct qfs_stored *groups,
                      uint64_t bits)
{
    return qweight->codes->shape.dims[1] == qweight->rows &&
           qweight->zeros->shape.dims[1] == qfs_size_divide_up(qweight->rows * bits, 32) &&
           (groups ? qweight->codes->shape.dims[0] == qfs_size_divide_up(groups->values * bits, 32)
                   : qweight->codes->shape.dims[0] * 32 % bits == 0);
}

/* The settings may give any layer another width by a regular expression, so its shapes decide. */
static bool find_bits(uint64_t stated, const struct qfs_qweight *qweight,
                      const struct qfs_stored *groups, uint32_t *bits, GError **error)
{
    unsigned fitting = 0;

    for (uint32_t width = 1; width <= 8; width++) {
        if (fits_bits(qweight, groups, width)) {
            *bits = width;
            fitting++;
        }
    }
    if (fitting > 1 && stated >= 1 && stated <= 8 && fits_bits(qweight, groups, stated))
        *bits = (uint32_t)stated;
    else if (fitting != 1)
        return qfs_fail(error, "its sizes disagree: its tensors' shapes fit no one width of codes");
    return formats[*bits] || qfs_fail(error, "codes of %u bits are not supported", *bits);
}

/* Likewise for the group size. Where there is a g_idx, any that gives as many groups will do. */
static bool find_group(const struct qfs_qweight_settings *settings,
                       const struct qfs_qweight *qweight, struct qfs_matrix *matrix, GError **error)
{
    uint64_t columns = matrix->shape.dims[1];

    if (!matrix->groups && qweight->groups > 1 && settings->is_reordered)
        return qfs_fail(error, "it has desc_act, and its companion \"%s.g_idx\" is missing",
                        qweight->layer);

    uint64_t step =
        qfs_qweight_stated_group(settings, columns, qweight->scales, matrix->groups ? NULL : error);

    if (!step && !matrix->groups)
        return false;
    step = step ? step : qfs_size_divide_up(columns, qweight->groups);
    matrix->tiling = (struct qfs_tiling){.block_rows = 1, .block_columns = step};
    return (step && qfs_size_divide_up(columns, step) == qweight->groups) ||
           qfs_fail(error, "its sizes disagree: \"%s\" does not fit its g_idx",
                    qweight->scales->name);
}

static bool claim(struct qfs_plan *plan, const char *layer, GError **error)
{
    const struct qfs_qweight_settings *settings = qfs_qweight_settings(plan, false, error);
    struct qfs_qweight qweight = {layer};
    struct qfs_matrix matrix = {.groups = qfs_plan_claim_any(plan, layer, ".g_idx")};
    uint32_t bits = 0;

    if (!settings || !qfs_qweight_claim(plan, &qweight, ".qweight", ".qzeros", ".scales", error) ||
        !find_bits(settings->bits, &qweight, matrix.groups, &bits, error))
        return false;

    uint64_t columns =
        matrix.groups ? matrix.groups->values : qweight.codes->shape.dims[0] * 32 / bits;

    matrix.shape = (struct qfs_shape){2, {qweight.rows, columns}};
    matrix.code = (struct qfs_code){QFS_CODE_UNSIGNED, bits};
    return qfs_gptq_zeros(&qweight, settings, bits, &matrix.offsets, error) &&
           find_group(settings, &qweight, &matrix, error) &&
           qfs_qweight_add(plan, &qweight, formats[bits], &matrix,
                           (struct qfs_qweight_unpacker){transpose, transpose_on}, error);
}

/* Marlin has names of its own: B for the codes and s for the scales. */
static bool check_marlin(const struct qfs_plan *plan, const struct qfs_stored *stored,
                         GError **error)
{
    g_autofree char *layer = qfs_text_strip_suffix(stored->name, (const char *const[]){".B", NULL});

    return !layer || !qfs_dtype_is(stored->type, "I32") ||
           !qfs_container_find(plan->container, layer, ".s") ||
           qfs_fail(error, "tensor \"%s\": GPTQ: Marlin's packing is not supported", stored->name);
}

bool qfs_scheme_gptq(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    g_autofree char *layer =
        qfs_text_strip_suffix(stored->name, (const char *const[]){".qweight", NULL});

    if (!layer)
        return check_marlin(plan, stored, error);
    if (qfs_qweight_is_awq(plan, layer))
        return true;
    if (qfs_quantization_is(plan->quantization, "gptq|" QFS_AUTO_ROUND))
        return claim(plan, layer, error) ||
               qfs_fail_in(error, "tensor \"%s\": GPTQ: ", stored->name);
    return qfs_fail(error,
                    "tensor \"%s\": it is packed as by GPTQ or AWQ, but no config.json or "
                    "quantize_config.json beside it says how",
                    stored->name);
}
