#include "codec/scheme/convention/gptq_awq/gptq_zeros.h"

#include "codec/base/size.h"

enum {
    SAMPLE_WORDS = 128,
    /* With so many zero points, it is no chance that those of the sample are all alike. */
    TELLING_COUNT = 4096,
    VARIED = -1,
};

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

static void pick(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t column, uint64_t first,
                 uint64_t count, uint32_t carried, float *numbers)
{
    struct qfs_qweight_nibbles nibbles = {{0, 1, 2, 3, 4, 5, 6, 7}, carried};

    if (grid->parameter == 4)
        qfs_qweight_unpack(&nibbles, bytes, column * qfs_size_round_up(grid->rows, 8) + first,
                           count, numbers);
    for (uint64_t i = 0; grid->parameter != 4 && i < count; i++)
        numbers[i] = (float)zero_point(grid, bytes, first + i, column, carried);
}

static void pick_v2(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t column,
                    uint64_t first, uint64_t count, float *numbers)
{
    pick(grid, bytes, column, first, count, 0, numbers);
}

/*
 * The writer subtracts a word with 1 in every field, so a zero point of 0 borrows from the next.
 * Only at 3 bits, where fields straddle words, does each wrap by itself.
 */
static void pick_v1(const struct qfs_grid *grid, const uint8_t *bytes, uint64_t column,
                    uint64_t first, uint64_t count, float *numbers)
{
    static const uint32_t ones[] = {[2] = 0x55555555, [4] = 0x11111111, [8] = 0x01010101};

    pick(grid, bytes, column, first, count, ones[grid->parameter], numbers);
    for (uint64_t i = 0; grid->parameter == 3 && i < count; i++)
        numbers[i] = numbers[i] == 7 ? 0 : numbers[i] + 1;
}

/* Sets `*stored` to the value that the first zero points all have, or to VARIED. */
static bool sample(const struct qfs_qweight *qweight, uint32_t bits, int *stored, GError **error)
{
    const struct qfs_stored *zeros = qweight->zeros;
    uint64_t row_words = zeros->shape.dims[1];
    uint8_t bytes[SAMPLE_WORDS * sizeof(uint32_t)];
    struct qfs_grid grid = {.parameter = bits,
                            .rows = MIN(qweight->rows, SAMPLE_WORDS * 32 / bits),
                            .columns = CLAMP(SAMPLE_WORDS / row_words, 1, qweight->groups)};

    if (!qfs_source_read(zeros->source, bytes, MIN(zeros->size, sizeof bytes), zeros->offset,
                         error))
        return false;
    *stored = (int)zero_point(&grid, bytes, 0, 0, 0);
    for (uint64_t column = 0; column < grid.columns; column++) {
        for (uint64_t row = 0; row < grid.rows && *stored != VARIED; row++)
            *stored = (int)zero_point(&grid, bytes, row, column, 0) == *stored ? *stored : VARIED;
    }
    return true;
}

static bool settle(const struct qfs_qweight *qweight, const struct qfs_qweight_settings *settings,
                   int middle, int stored, enum qfs_zeros_label *label, GError **error)
{
    enum qfs_zeros_label shown = stored == middle       ? QFS_ZEROS_V2
                                 : stored == middle - 1 ? QFS_ZEROS_V1
                                                        : QFS_ZEROS_UNKNOWN;

    *label = settings->label;
    if (shown == QFS_ZEROS_UNKNOWN)
        return stored == VARIED || !settings->is_called_symmetric ||
               qfs_fail(error, "its settings say that it is symmetric, but \"%s\" holds %d",
                        qweight->zeros->name, stored);
    /* Its libraries take a model for symmetric unless they are told. */
    if (settings->is_called_symmetric || !settings->is_called_asymmetric) {
        *label = shown;
        return true;
    }
    return (*label & shown) || qweight->scales->values < TELLING_COUNT ||
           qfs_fail(error,
                    "\"%s\" holds the zero points of a symmetric layer in the other version of the "
                    "format, but its settings say that it is not symmetric",
                    qweight->zeros->name);
}

bool qfs_gptq_zeros(const struct qfs_qweight *qweight, const struct qfs_qweight_settings *settings,
                    uint32_t bits, struct qfs_grid *grid, GError **error)
{
    enum qfs_zeros_label label;
    int stored;

    if (!sample(qweight, bits, &stored, error) ||
        !settle(qweight, settings, 1 << (bits - 1), stored, &label, error))
        return false;
    *grid = (struct qfs_grid){.pick = label == QFS_ZEROS_V2 ? pick_v2 : pick_v1, .parameter = bits};
    return label != QFS_ZEROS_UNKNOWN ||
           qfs_fail(error, "its settings leave two formats open, \"gptq\" and \"gptq_v2\", and its "
                           "zero points do not tell which it has");
}
