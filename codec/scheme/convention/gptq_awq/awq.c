/*
 * AWQ's GEMM packing, at 4 bits. Beside what qweight.h describes:
 *
 *   L.qweight   [K, N / 8]: from its lowest nibble up, a word has rows 0, 2, 4, 6, 1, 3, 5, 7
 *   L.qzeros    likewise
 */
#include "codec/scheme/convention/gptq_awq/awq.h"

#include "codec/base/size.h"
#include "codec/scheme/convention/conventions.h"
#include "codec/scheme/convention/gptq_awq/qweight_settings.h"
#include "codec/tensor/transpose/transpose.h"

enum {
    LINES_AT_ONCE = 128,
    /* So much of each of those lines stays in the processor's first cache between two steps. */
    BLOCK_BYTES = 128,
};

/* The bits of a grid's parameter. */
enum {
    PLAIN_ORDER = 1,
    SIGN_BIT = 8,
};

/*
 * A stored line has one nibble of every row. Once each square of eight by eight nibbles is
 * transposed, only whole words have to move.
 */
static void transpose_lines(const char *lines, uint64_t octets, size_t size, bool has_plain_order,
                            char *rows, size_t row_bytes)
{
    char squares[LINES_AT_ONCE * BLOCK_BYTES];

    for (size_t left = 0; left < size; left += BLOCK_BYTES) {
        size_t width = MIN(size - left, BLOCK_BYTES);

        for (uint64_t octet = 0; octet < octets; octet++)
            qfs_transpose_nibbles(lines + octet * 8 * size + left, size, width / 4,
                                  squares + octet * 8 * width);
        for (uint64_t row = 0; row < 8; row++)
            qfs_transpose(&(struct qfs_transposition){
                4, octets, width / 4, squares + qfs_awq_nibble_of(row, has_plain_order) * width,
                8 * width, rows + (2 * left + row) * row_bytes, 8 * row_bytes});
    }
}

static bool transpose(const struct qfs_derived *derived, struct qfs_strip strip, void *rows,
                      bool has_plain_order, GError **error)
{
    size_t piece = strip.count / 2;
    size_t stride = derived->rows / 2;
    uint64_t top = 2 * strip.left;
    uint64_t lines = MIN(2 * strip.size, derived->stored.size / stride - top);
    g_autofree char *stored = g_malloc(MIN(2 * strip.size, LINES_AT_ONCE) * piece);

    for (uint64_t line = 0; line < lines; line += LINES_AT_ONCE) {
        uint64_t taken = MIN(lines - line, LINES_AT_ONCE);
        uint64_t octets = qfs_size_divide_up(taken, 8);

        if (!qfs_place_read_strip(&derived->stored, stored, piece,
                                  (top + line) * stride + strip.first / 2, stride, taken, error))
            return false;
        memset(stored + taken * piece, 0, (octets * 8 - taken) * piece);
        transpose_lines(stored, octets, piece, has_plain_order, (char *)rows + line / 2,
                        strip.size);
    }
    return true;
}

static bool transpose_usual(const struct qfs_derived *derived, struct qfs_strip strip, void *rows,
                            GError **error)
{
    return transpose(derived, strip, rows, false, error);
}

static bool transpose_plain(const struct qfs_derived *derived, struct qfs_strip strip, void *rows,
                            GError **error)
{
    return transpose(derived, strip, rows, true, error);
}

static bool transpose_on(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                         struct qfs_device_rows rows, bool has_plain_order, GError **error)
{
    struct qfs_step step = {QFS_STEP_TRANSPOSE_NIBBLES};

    for (uint32_t row = 0; row < 8; row++)
        step.parameter |= qfs_awq_nibble_of(row, has_plain_order) << 4 * row;
    return qfs_qweight_transpose_on(derived, first, count, rows, step, error);
}

static bool transpose_usual_on(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                               struct qfs_device_rows rows, GError **error)
{
    return transpose_on(derived, first, count, rows, false, error);
}

static bool transpose_plain_on(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                               struct qfs_device_rows rows, GError **error)
{
    return transpose_on(derived, first, count, rows, true, error);
}

static void pick(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t column, uint64_t first,
                 uint64_t count, float *numbers)
{
    struct qfs_qweight_nibbles nibbles = {.sign_bit = grid->parameter & SIGN_BIT};

    for (uint32_t row = 0; row < 8; row++)
        nibbles.order[row] = qfs_awq_nibble_of(row, grid->parameter & PLAIN_ORDER);
    qfs_qweight_unpack(&nibbles, bytes, column * grid->rows + first, count, numbers);
}

struct qfs_grid qfs_awq_zeros(const struct qfs_stored *zeros, struct qfs_awq_packing packing)
{
    return (struct qfs_grid){zeros, .pick = pick,
                             .parameter = (packing.has_plain_order ? PLAIN_ORDER : 0) |
                                          (packing.is_signed ? SIGN_BIT : 0)};
}

bool qfs_awq_check_shapes(const struct qfs_qweight *qweight, GError **error)
{
    return (qweight->codes->shape.dims[1] * 8 == qweight->rows &&
            qweight->zeros->shape.dims[1] * 8 == qweight->rows) ||
           qfs_fail(error,
                    "its sizes disagree: its tensors' shapes are not those of GEMM at 4 bits");
}

bool qfs_awq_add(struct qfs_plan *plan, const struct qfs_qweight *qweight, const char *format,
                 uint64_t group, struct qfs_awq_packing packing, GError **error)
{
    static const struct qfs_qweight_unpacker usual = {transpose_usual, transpose_usual_on};
    static const struct qfs_qweight_unpacker plain = {transpose_plain, transpose_plain_on};
    struct qfs_matrix matrix = {
        .shape = {2, {qweight->rows, qweight->codes->shape.dims[0]}},
        .tiling = {.block_rows = 1, .block_columns = group},
        .code = {packing.is_signed ? QFS_CODE_SIGNED : QFS_CODE_UNSIGNED, 4},
        .offsets = qfs_awq_zeros(qweight->zeros, packing),
    };

    return qfs_qweight_add(plan, qweight, format, &matrix, packing.has_plain_order ? plain : usual,
                           error);
}

/* A symmetric layer has zero points of 8, unless its codes are signed, as only Quark's are. */
static bool read_sign(const struct qfs_qweight *qweight,
                      const struct qfs_qweight_settings *settings, bool *is_signed, GError **error)
{
    uint32_t word = 1;

    if (settings->is_called_symmetric &&
        !qfs_source_read(qweight->zeros->source, &word, sizeof word, qweight->zeros->offset, error))
        return false;
    *is_signed = word == 0;
    return !*is_signed || settings->is_quarks ||
           qfs_fail(error, "its settings say that it is symmetric, but \"%s\" holds 0",
                    qweight->zeros->name);
}

static bool claim(struct qfs_plan *plan, const char *layer, GError **error)
{
    const struct qfs_qweight_settings *settings = qfs_qweight_settings(plan, true, error);
    struct qfs_qweight qweight = {layer};

    if (!settings)
        return false;
    /* AutoRound's layers have widths of their own. */
    if (settings->bits && settings->bits != 4 &&
        !qfs_quantization_is(plan->quantization, QFS_AUTO_ROUND))
        return qfs_fail(error, "only codes of 4 bits are supported");
    if (!qfs_qweight_claim(plan, &qweight, ".qweight", ".qzeros", ".scales", error) ||
        !qfs_awq_check_shapes(&qweight, error))
        return false;

    uint64_t group =
        qfs_qweight_stated_group(settings, qweight.codes->shape.dims[0], qweight.scales, error);
    struct qfs_awq_packing packing = {settings->has_plain_order};

    return group && read_sign(&qweight, settings, &packing.is_signed, error) &&
           qfs_awq_add(plan, &qweight, "awq4", group, packing, error);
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

    if (layer ? !qfs_qweight_is_awq(plan, layer)
              : !qfs_quantization_is(plan->quantization, "awq|" QFS_AUTO_ROUND))
        return true;
    return (layer ? claim(plan, layer, error) : check_activation(stored, error)) ||
           qfs_fail_in(error, "tensor \"%s\": AWQ: ", stored->name);
}
