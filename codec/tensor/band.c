#include "codec/tensor/band.h"

#include "codec/base/size.h"
#include "codec/tensor/transpose/transpose.h"

#include <string.h>

enum {
    USUAL_VALUES = 256 << 10,
    /* A narrower strip would be slow to copy, and to decode. */
    USUAL_WIDTH_MIN = 128,
    WIDTH_MAX = QFS_TILE_VALUES_MAX / 2,
    /* Tiles are a multiple of so many rows, so that they are stored in whole cache lines. */
    TILE_HEIGHT_STEP = 32,
};

/* Such an operand's entry serves every strip of its row. */
static bool is_per_row(const struct qfs_recipe *recipe, int operand)
{
    return operand > 0 && recipe->method.rates[operand].values == recipe->transposed_from;
}

bool qfs_band_operand_is_per_column(const struct qfs_recipe *recipe, int operand)
{
    return recipe->method.kernel == QFS_KERNEL_ACT_ORDER && operand == 3 && is_per_row(recipe, 1);
}

static uint64_t common_multiple(uint64_t a, uint64_t b)
{
    return qfs_size_multiply(a / qfs_size_common_divisor(a, b), b);
}

/* The fewest columns that share no entry of any operand with the rest; 0 if even rows do. */
static uint64_t narrowest_strip(const struct qfs_recipe *recipe)
{
    uint64_t width = 1;

    for (const struct qfs_recipe *half = recipe; half < recipe + qfs_recipe_halves(recipe);
         half++) {
        if (!qfs_recipe_has_separate_rows(half, half->transposed_from))
            return 0;
        if (half->method.rates[1].bytes)
            width = common_multiple(width, half->method.unit_values);
        for (int i = 0; i < QFS_OPERANDS_MAX; i++) {
            if (!is_per_row(half, i))
                width = common_multiple(width, MAX(half->method.rates[i].values, 1));
        }
    }
    return width;
}

/* The narrowest is doubled, since kernels are fastest where a scale covers a power of two. */
uint32_t qfs_band_width(const struct qfs_recipe *recipe)
{
    uint64_t height = qfs_recipe_halves(recipe) * recipe->values / recipe->transposed_from;
    uint64_t most = MIN(QFS_BAND_VALUES_MAX / height, WIDTH_MAX);
    uint64_t wanted = CLAMP(USUAL_VALUES / height, USUAL_WIDTH_MIN,
                            QFS_TILE_VALUES_MAX / MIN(height, TILE_HEIGHT_STEP));
    uint64_t width = narrowest_strip(recipe);

    if (width == 0 || width > most)
        return 0;
    while (2 * width <= MIN(wanted, most))
        width *= 2;
    return (uint32_t)MIN(width, recipe->transposed_from);
}

uint64_t qfs_band_count(const struct qfs_recipe *recipe)
{
    return qfs_size_divide_up(recipe->transposed_from, recipe->band_width);
}

/* Decodes a strip of this width as if it were a whole matrix. */
static struct qfs_method strip_method(const struct qfs_recipe *recipe, uint32_t width)
{
    struct qfs_method method = recipe->method;

    for (int i = 0; i < QFS_OPERANDS_MAX; i++) {
        if (is_per_row(recipe, i))
            method.rates[i].values = width;
        if (qfs_band_operand_is_per_column(recipe, i))
            method.rates[i].bytes = width * (uint32_t)sizeof(int32_t);
    }
    return method;
}

/* It is the same for all bands of a matrix, so that none has a longer input than the first. */
static uint32_t tile_height_of(const struct qfs_recipe *recipe)
{
    uint32_t width = recipe->band_width;
    uint64_t height = QFS_TILE_VALUES_MAX / width / (recipe->pairing == QFS_IN_TURN ? 2 : 1);

    for (uint32_t half = 0; half < qfs_recipe_halves(recipe); half++) {
        struct qfs_method method = strip_method(&recipe[half], width);
        uint64_t row_bytes = 0;

        for (int i = 0; i < QFS_OPERANDS_MAX; i++)
            row_bytes += qfs_rate_offset(method.rates[i], width);
        /* Half of a job's input is left for the operands that do not grow with it. */
        height = CLAMP(QFS_JOB_INPUT_MAX / 2 / row_bytes, 1, height);
    }
    if (height > TILE_HEIGHT_STEP)
        height -= height % TILE_HEIGHT_STEP;
    return (uint32_t)MIN(height, recipe->values / recipe->transposed_from);
}

/* What follows a job's input is the slack that its kernel may read. */
size_t qfs_band_half_start(const struct qfs_band *band, uint32_t half)
{
    size_t start = 0;

    for (uint32_t i = 0; i < half; i++)
        start += band->layout.jobs[i].input_size - QFS_INPUT_SLACK;
    return start;
}

struct qfs_band qfs_band_make(const struct qfs_recipe *recipe, uint64_t index,
                              enum qfs_output output)
{
    uint64_t columns = recipe->transposed_from;
    uint32_t width = (uint32_t)MIN(recipe->band_width, columns - index * recipe->band_width);
    struct qfs_band band = {
        recipe,
        index,
        {width, (uint32_t)(recipe->values / columns), tile_height_of(recipe), recipe->pairing}};
    struct qfs_band_layout *layout = &band.layout;

    for (uint32_t half = 0; half < qfs_recipe_halves(recipe); half++) {
        struct qfs_method method = strip_method(&recipe[half], width);

        layout->jobs[half] = qfs_job_cut(&method, 0, layout->tile_height * width, output);
    }
    band.tiles = qfs_size_divide_up(layout->height, layout->tile_height);
    band.tile_input_size = qfs_band_half_start(&band, qfs_recipe_halves(recipe));
    band.input_size = band.tiles * band.tile_input_size + QFS_INPUT_SLACK;
    return band;
}

size_t qfs_band_tile_height(const struct qfs_band *band, size_t tile)
{
    return MIN(band->layout.tile_height, band->layout.height - tile * band->layout.tile_height);
}

static size_t value_size(const struct qfs_band *band)
{
    return qfs_job_output_size(&band->layout.jobs[0]) / band->layout.jobs[0].values;
}

size_t qfs_band_size(const struct qfs_band *band)
{
    return value_size(band) * qfs_recipe_halves(band->recipe) * band->layout.height *
           band->layout.width;
}

/* Decodes the first `rows` rows of a half's job. */
static void decode_half(const struct qfs_band *band, uint32_t half, size_t rows, const char *input,
                        const struct qfs_cpu_level *cpu, void *values)
{
    struct qfs_job job = band->layout.jobs[half];

    job.values = (uint32_t)(rows * band->layout.width);
    job.units = (uint32_t)qfs_size_divide_up(job.values, job.method.unit_values);
    qfs_cpu_run(cpu, &job, input + qfs_band_half_start(band, half), values);
}

/*
 * Moves decoded rows to the band, in whose rows of `length` values they come from place `top` on.
 * The target may begin and end within a row, and those two are moved a value at a time.
 */
static void place(struct qfs_transposition rows, size_t top, size_t length,
                  struct qfs_band_target target)
{
    size_t first = qfs_size_divide_up(target.first, length);
    size_t end = target.end / length;
    const size_t cut_rows[] = {first - 1, end};
    const bool is_cut[] = {target.first % length != 0, target.end % length != 0};

    for (size_t i = 0; i < G_N_ELEMENTS(cut_rows); i++) {
        for (size_t row = 0; is_cut[i] && row < rows.rows; row++) {
            size_t at = cut_rows[i] * length + top + row;

            if (at >= target.first && at < target.end)
                memcpy((char *)target.values + (at - target.first) * rows.size,
                       qfs_transposition_row(&rows, row) + cut_rows[i] * rows.size, rows.size);
        }
    }
    if (first >= end)
        return;
    rows.from = (const char *)rows.from + first * rows.size;
    rows.columns = end - first;
    rows.to = (char *)target.values + (first * length + top - target.first) * rows.size;
    rows.to_stride = length * rows.size;
    qfs_transpose_into_band(&rows);
}

void qfs_band_decode_tile(const struct qfs_band *band, size_t tile, const void *input,
                          const struct qfs_cpu_level *cpu, void *scratch,
                          struct qfs_band_target target)
{
    const struct qfs_band_layout *layout = &band->layout;
    uint32_t halves = qfs_recipe_halves(band->recipe);
    size_t length = (size_t)halves * layout->height;
    size_t top = tile * layout->tile_height;
    size_t height = qfs_band_tile_height(band, tile);
    size_t size = value_size(band);
    struct qfs_transposition rows = {size, height, .from = scratch,
                                     .from_stride = layout->width * size};

    decode_half(band, 0, height, input, cpu, scratch);
    if (layout->pairing == QFS_IN_TURN) {
        rows.odd_offset = height * rows.from_stride;
        rows.rows *= 2;
        decode_half(band, 1, height, input, cpu, (char *)scratch + rows.odd_offset);
        place(rows, 2 * top, length, target);
        return;
    }
    place(rows, top, length, target);
    if (layout->pairing == QFS_ABREAST) {
        decode_half(band, 1, height, input, cpu, scratch);
        place(rows, layout->height + top, length, target);
    }
}
