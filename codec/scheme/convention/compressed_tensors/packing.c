#include "codec/scheme/convention/compressed_tensors/packing.h"

#include "codec/base/size.h"

#include <string.h>

struct gapped {
    struct qfs_derived derived;
    uint64_t words;     /* in a stored row */
    uint32_t used_bits; /* of each word */
};

enum {
    JOIN_SLACK = 16,
};

/* A grid's parameter: the rows of one matrix, above a flag for gaps and the width of a code. */
enum {
    PARAMETER_BITS = 0xF,
    PARAMETER_HAS_GAPS = 0x10,
    PARAMETER_ROWS_SHIFT = 5,
};

static uint64_t words_for(uint64_t codes, uint32_t bits, bool has_gaps)
{
    return has_gaps ? qfs_size_divide_up(codes, 32 / bits)
                    : qfs_size_divide_up(qfs_size_multiply(codes, bits), 32);
}

static uint64_t last_of(const struct qfs_shape *shape)
{
    return shape->dims[shape->rank - 1];
}

static bool is_packed_so(const struct qfs_matrix *matrix, bool has_gaps)
{
    return last_of(&matrix->codes->shape) ==
           words_for(last_of(&matrix->shape), matrix->code.bits, has_gaps);
}

bool qfs_compressed_packing_fits(const struct qfs_matrix *matrix, bool may_have_gaps)
{
    const struct qfs_shape *stored = &matrix->codes->shape;

    return stored->rank >= 2 && stored->rank == matrix->shape.rank && matrix->codes->values > 0 &&
           memcmp(stored->dims, matrix->shape.dims, (stored->rank - 1) * sizeof *stored->dims) ==
               0 &&
           (is_packed_so(matrix, false) || (may_have_gaps && is_packed_so(matrix, true)));
}

/* Four words make whole bytes. Both buffers need JOIN_SLACK bytes to spare. */
static void join_words(const uint32_t *words, uint64_t count, uint32_t used_bits, uint8_t *stream)
{
    uint64_t mask = (1U << used_bits) - 1;

    for (uint64_t i = 0; i < count; i += 4, stream += used_bits / 2) {
        uint64_t lower = (words[i] & mask) | (words[i + 1] & mask) << used_bits;
        uint64_t upper = (words[i + 2] & mask) | (words[i + 3] & mask) << used_bits;

        lower |= upper << 2 * used_bits;
        upper >>= 64 - 2 * used_bits;
        memcpy(stream, &lower, sizeof lower);
        memcpy(stream + sizeof lower, &upper, sizeof upper);
    }
}

static bool close_gaps(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                       void *rows, GError **error)
{
    const struct gapped *gapped = (const struct gapped *)derived;
    size_t stored_bytes = gapped->words * sizeof(uint32_t);
    g_autofree uint32_t *words = g_malloc(count * stored_bytes + JOIN_SLACK);
    g_autofree uint8_t *stream = g_malloc(stored_bytes + JOIN_SLACK);

    if (!qfs_place_read(&derived->stored, words, count * stored_bytes, first * stored_bytes, error))
        return false;
    memset(words + count * gapped->words, 0, JOIN_SLACK);
    for (uint64_t row = 0; row < count; row++) {
        join_words(words + row * gapped->words, gapped->words, gapped->used_bits, stream);
        memcpy((uint8_t *)rows + row * derived->row_bytes, stream, derived->row_bytes);
    }
    return true;
}

static uint64_t word_at(const uint8_t *bytes, uint64_t index)
{
    uint32_t word;

    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

static float zero_point(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t row,
                        uint64_t column)
{
    uint32_t bits = grid->parameter & PARAMETER_BITS;
    uint32_t rows = grid->parameter >> PARAMETER_ROWS_SHIFT;
    bool has_gaps = grid->parameter & PARAMETER_HAS_GAPS;
    uint64_t above = row < rows ? 0 : row / rows * words_for(rows, bits, has_gaps);
    uint32_t own = (uint32_t)(row < rows ? row : row % rows);
    uint32_t bit = has_gaps ? own / (32 / bits) * 32 + own % (32 / bits) * bits : own * bits;
    uint64_t index = (above + bit / 32) * grid->columns + column;
    uint64_t pair = word_at(bytes, index);

    if (bit % 32 + bits > 32)
        pair |= word_at(bytes, index + grid->columns) << 32;
    return (float)((int)(pair >> bit % 32 & ((1U << bits) - 1)) - (1 << (bits - 1)));
}

static void pick_zero_points(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t column,
                             uint64_t first, uint64_t count, float *numbers)
{
    for (uint64_t i = 0; i < count; i++)
        numbers[i] = zero_point(grid, bytes, first + i, column);
}

static bool unpack_zero_points(struct qfs_matrix *matrix, bool has_gaps, GError **error)
{
    const struct qfs_stored *stored = matrix->offsets.stored;
    uint64_t rows = matrix->shape.dims[matrix->shape.rank - 2];
    uint64_t columns_of_scales = matrix->scales.stored->values / rows; /* in all the matrices */

    if (matrix->tiling.block_rows != 1 || rows > UINT32_MAX >> PARAMETER_ROWS_SHIFT ||
        stored->values != columns_of_scales * words_for(rows, matrix->code.bits, has_gaps))
        return qfs_fail(error, "its sizes disagree: \"%s\" does not hold a zero point per scale",
                        stored->name);
    matrix->offsets.pick = pick_zero_points;
    matrix->offsets.parameter = (uint32_t)rows << PARAMETER_ROWS_SHIFT |
                                (has_gaps ? PARAMETER_HAS_GAPS : 0) | matrix->code.bits;
    return true;
}

bool qfs_compressed_unpack(struct qfs_plan *plan, struct qfs_matrix *matrix, bool may_have_gaps,
                           GError **error)
{
    const struct qfs_stored *codes = matrix->codes;
    uint32_t bits = matrix->code.bits;
    bool has_gaps = may_have_gaps && 32 % bits != 0 && is_packed_so(matrix, true);

    if (has_gaps && is_packed_so(matrix, false))
        return qfs_fail(error, "its rows are too short to tell which version packed them");
    if (has_gaps) {
        struct gapped gapped = {{close_gaps, qfs_place_of(codes),
                                 codes->values / last_of(&codes->shape),
                                 qfs_size_divide_up(last_of(&matrix->shape) * bits, 8)},
                                last_of(&codes->shape),
                                32 / bits * bits};

        matrix->unpacked = qfs_plan_keep(plan, &gapped.derived, sizeof gapped);
    }
    return !matrix->offsets.stored || !qfs_dtype_is(matrix->offsets.stored->type, "I32") ||
           unpack_zero_points(matrix, has_gaps, error);
}
