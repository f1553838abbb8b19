/*
 * GPTQ, as AutoGPTQ and GPTQModel write it. Beside what qweight.h describes:
 *
 *   L.qweight   [K * bits / 32, N]: each column is a stream of codes, lowest bits first
 *   L.qzeros    each row is such a stream; the first version of the format stores them less 1
 *   L.g_idx     I32, [K], optional: each column's group
 */
#include "codec/scheme/scheme.h"

#include "codec/base/size.h"
#include "codec/base/transpose.h"
#include "codec/scheme/qweight.h"

enum {
    BAND_ROWS = 64,
};

static const char *const formats[] = {[2] = "gptq2", [3] = "gptq3", [4] = "gptq4", [8] = "gptq8"};

static bool transpose(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                      GError **error)
{
    uint64_t height = derived->row_bytes / 4;
    g_autofree char *band = g_malloc(MIN(height, BAND_ROWS) * count * 4);

    for (uint64_t top = 0; top < height; top += BAND_ROWS) {
        uint64_t taken = MIN(height - top, BAND_ROWS);

        if (!qfs_place_read_strip(&derived->stored, band, count * 4,
                                  (top * derived->rows + first) * 4, derived->rows * 4, taken,
                                  error))
            return false;
        qfs_transpose_words_apart(band, count * 4, taken, count, (char *)rows + top * 4,
                                  derived->row_bytes);
    }
    return true;
}

/* A zero point, after `carried` is added to the word that it begins in. */
static inline uint32_t zero_point(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t row,
                                  uint64_t column, uint32_t carried)
{
    uint32_t bits = grid->parameter;
    uint64_t index = column * ((grid->rows * bits + 31) / 32) + row * bits / 32;
    uint32_t shift = row * bits % 32;
    uint32_t field = (qfs_qweight_word(bytes, index) + carried) >> shift;

    if (shift + bits > 32)
        field |= qfs_qweight_word(bytes, index + 1) << (32 - shift);
    return field & ((1U << bits) - 1);
}

static float pick_v2(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t row,
                     uint64_t column)
{
    return (float)zero_point(grid, bytes, row, column, 0);
}

/*
 * The writer subtracts a word with 1 in every field, so a zero point of 0 borrows from the next.
 * Only at 3 bits, where fields straddle words, does each wrap by itself.
 */
static float pick_v1(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t row,
                     uint64_t column)
{
    static const uint32_t ones[] = {[2] = 0x55555555, [4] = 0x11111111, [8] = 0x01010101};
    uint32_t zero = zero_point(grid, bytes, row, column, ones[grid->parameter]);

    return (float)(grid->parameter == 3 ? (zero + 1) % 8 : zero);
}

static bool read_format(const cJSON *settings, bool *is_v2, GError **error)
{
    static const char *const keys[] = {"checkpoint_format", "format"};
    const cJSON *rotation = qfs_json_get(settings, "rotation");
    const char *format = NULL;

    if (cJSON_IsTrue(qfs_json_get(settings, "is_marlin_format")))
        format = "marlin";
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *named = qfs_json_string(qfs_json_get(settings, keys[i]));

        if (named && format && g_ascii_strcasecmp(named, format) != 0)
            return qfs_fail(error, "its settings name two formats, \"%.200s\" and \"%.200s\"",
                            format, named);
        format = named ? named : format;
    }
    *is_v2 = format && g_ascii_strcasecmp(format, "gptq_v2") == 0;
    if (format && !*is_v2 && g_ascii_strcasecmp(format, "gptq") != 0)
        return qfs_fail(error, "the format \"%.200s\" is not supported", format);
    return !rotation || cJSON_IsNull(rotation) || cJSON_IsFalse(rotation) ||
           qfs_fail(error, "it needs a rotation at run time, which is not supported");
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
static bool find_bits(const cJSON *settings, const struct qfs_qweight *qweight,
                      const struct qfs_stored *groups, uint32_t *bits, GError **error)
{
    uint64_t stated = 0;
    unsigned fitting = 0;

    for (uint32_t width = 1; width <= 8; width++) {
        if (fits_bits(qweight, groups, width)) {
            *bits = width;
            fitting++;
        }
    }
    qfs_json_count(qfs_json_get(settings, "bits"), &stated);
    if (fitting > 1 && stated >= 1 && stated <= 8 && fits_bits(qweight, groups, stated))
        *bits = (uint32_t)stated;
    else if (fitting != 1)
        return qfs_fail(error, "its sizes disagree: its tensors' shapes fit no one width of codes");
    return formats[*bits] || qfs_fail(error, "codes of %u bits are not supported", *bits);
}

/* Likewise for the group size. Where there is a g_idx, any that gives as many groups will do. */
static bool find_group(const struct qfs_plan *plan, const struct qfs_qweight *qweight,
                       struct qfs_matrix *matrix, GError **error)
{
    const cJSON *settings = plan->quantization->settings;
    uint64_t columns = matrix->shape.dims[1];
    uint64_t step = qfs_qweight_stated_group(plan, columns, qweight->groups);

    if (!matrix->groups && qweight->groups > 1 &&
        cJSON_IsTrue(qfs_json_get(settings, "desc_act")) &&
        !cJSON_IsTrue(qfs_json_get(settings, "static_groups")))
        return qfs_fail(error, "it has desc_act, and its companion \"%s.g_idx\" is missing",
                        qweight->layer);
    if (!step && (matrix->groups || (cJSON_IsObject(qfs_json_get(settings, "dynamic")) &&
                                     columns % qweight->groups == 0)))
        step = qfs_size_divide_up(columns, qweight->groups);
    matrix->tiling = (struct qfs_tiling){.block_rows = 1, .block_columns = step};
    return (step && qfs_size_divide_up(columns, step) == qweight->groups) ||
           qfs_fail(error, "its sizes disagree: \"%s\" does not fit the group size",
                    qweight->scales->name);
}

static bool claim(struct qfs_plan *plan, const char *layer, GError **error)
{
    const cJSON *settings = plan->quantization->settings;
    struct qfs_qweight qweight = {layer};
    struct qfs_matrix matrix = {.groups = qfs_plan_claim_any(plan, layer, ".g_idx")};
    uint32_t bits = 0;
    bool is_v2;

    if (!read_format(settings, &is_v2, error) || !qfs_qweight_claim(plan, &qweight, error) ||
        !find_bits(settings, &qweight, matrix.groups, &bits, error))
        return false;

    uint64_t columns =
        matrix.groups ? matrix.groups->values : qweight.codes->shape.dims[0] * 32 / bits;

    matrix.shape = (struct qfs_shape){2, {qweight.rows, columns}};
    matrix.code = (struct qfs_code){QFS_CODE_UNSIGNED, bits};
    matrix.offsets = (struct qfs_grid){.pick = is_v2 ? pick_v2 : pick_v1, .parameter = bits};
    return find_group(plan, &qweight, &matrix, error) &&
           qfs_qweight_add(plan, &qweight, formats[bits], &matrix, transpose, error);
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
    const struct qfs_quantization *quantization = plan->quantization;
    g_autofree char *layer =
        qfs_text_strip_suffix(stored->name, (const char *const[]){".qweight", NULL});

    if (!layer)
        return check_marlin(plan, stored, error);
    if (qfs_qweight_is_awq(quantization))
        return true;
    if (qfs_quantization_is(quantization, "gptq") ||
        (!quantization->method && qfs_json_get(quantization->settings, "desc_act")))
        return claim(plan, layer, error) ||
               qfs_fail_in(error, "tensor \"%s\": GPTQ: ", stored->name);
    return qfs_fail(error,
                    "tensor \"%s\": it is packed as by GPTQ or AWQ, but no config.json or "
                    "quantize_config.json beside it says how",
                    stored->name);
}
