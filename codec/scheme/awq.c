/*
 * AWQ's GEMM packing, at 4 bits. Beside what qweight.h describes:
 *
 *   L.qweight   [K, N / 8]: from its lowest nibble up, a word has rows 0, 2, 4, 6, 1, 3, 5, 7
 *   L.qzeros    likewise
 */
#include "codec/scheme/scheme.h"

#include "codec/base/size.h"
#include "codec/base/transpose.h"
#include "codec/scheme/qweight.h"

enum {
    BAND_ROWS = 256,
};

static uint32_t nibble_of(uint64_t row)
{
    return (uint32_t)(row % 2 * 4 + row % 8 / 2);
}

/* Once each square of eight by eight nibbles is transposed, only whole words have to move. */
static bool transpose(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                      GError **error)
{
    uint64_t stride = derived->rows / 2;
    uint64_t height = derived->stored.size / stride;
    size_t width = count / 2;
    g_autofree char *band = g_malloc(MIN(2 * derived->row_bytes, BAND_ROWS) * width);

    for (uint64_t top = 0; top < height; top += BAND_ROWS) {
        uint64_t taken = MIN(height - top, BAND_ROWS);
        uint64_t octets = qfs_size_divide_up(taken, 8);

        if (!qfs_place_read_strip(&derived->stored, band, width, top * stride + first / 2, stride,
                                  taken, error))
            return false;
        memset(band + taken * width, 0, (octets * 8 - taken) * width);
        for (uint64_t octet = 0; octet < octets; octet++)
            qfs_transpose_nibbles(band + octet * 8 * width, width / 4);
        for (uint64_t row = 0; row < 8; row++)
            qfs_transpose_words_apart(band + nibble_of(row) * width, 8 * width, octets, width / 4,
                                      (char *)rows + row * derived->row_bytes + top / 2,
                                      8 * derived->row_bytes);
    }
    return true;
}

static float pick(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t row, uint64_t column)
{
    uint32_t word = qfs_qweight_word(bytes, (column * grid->rows + row) / 8);

    return (float)(word >> 4 * nibble_of(row) & 15);
}

static bool check_settings(const cJSON *settings, GError **error)
{
    static const char *const keys[] = {"version", "checkpoint_format", "format"};
    uint64_t bits = 4;

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *version = qfs_json_string(qfs_json_get(settings, keys[i]));

        if (version && g_ascii_strcasecmp(version, "gemm") != 0)
            return qfs_fail(error, "the version \"%.200s\" is not supported, only GEMM", version);
    }
    if (g_strcmp0(qfs_json_string(qfs_json_get(settings, "backend")), "llm-awq") == 0)
        return qfs_fail(error, "the packing of the backend \"llm-awq\" is not supported");
    if (!qfs_json_count(qfs_json_get(settings, "bits"), &bits))
        qfs_json_count(qfs_json_get(settings, "w_bit"), &bits);
    return bits == 4 || qfs_fail(error, "only codes of 4 bits are supported");
}

static bool claim(struct qfs_plan *plan, const char *layer, GError **error)
{
    struct qfs_qweight qweight = {layer};

    if (!check_settings(plan->quantization->settings, error) ||
        !qfs_qweight_claim(plan, &qweight, error))
        return false;
    if (qweight.codes->shape.dims[1] * 8 != qweight.rows ||
        qweight.zeros->shape.dims[1] * 8 != qweight.rows)
        return qfs_fail(error, "its sizes disagree: its tensors' shapes are not those of GEMM");

    uint64_t columns = qweight.codes->shape.dims[0];
    struct qfs_matrix matrix = {
        .shape = {2, {qweight.rows, columns}},
        .tiling = {.block_rows = 1,
                   .block_columns = qfs_qweight_stated_group(plan, columns, qweight.groups)},
        .code = {QFS_CODE_UNSIGNED, 4},
        .offsets.pick = pick,
    };

    if (!matrix.tiling.block_columns)
        return qfs_fail(error, "its sizes disagree: \"%s\" does not fit the group size",
                        qweight.scales->name);
    return qfs_qweight_add(plan, &qweight, "awq4", &matrix, transpose, error);
}

/* Some architectures keep a vector that divides an activation, which the plain model lacks. */
static bool check_activation(const struct qfs_stored *stored, GError **error)
{
    return stored->shape.rank != 1 || !g_str_has_suffix(stored->name, ".scales") ||
           qfs_fail(error, "an activation scale that is not folded into weights is not supported");
}

bool qfs_scheme_awq(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    g_autofree char *layer =
        qfs_text_strip_suffix(stored->name, (const char *const[]){".qweight", NULL});

    if ((!layer && !g_str_has_suffix(stored->name, ".scales")) ||
        !qfs_qweight_is_awq(plan->quantization))
        return true;
    return (layer ? claim(plan, layer, error) : check_activation(stored, error)) ||
           qfs_fail_in(error, "tensor \"%s\": AWQ: ", stored->name);
}
