#include "fs/read/card_share.h"

#include "codec/base/size.h"
#include "codec/tensor/fetch.h"
#include "codec/view/block.h"

/* The batch's work area. */
enum {
    OUTPUT_BYTES = 56 << 20,
    CODES_BYTES = 64 << 20,

    OUTPUT = 0,
    UPRIGHT = OUTPUT + OUTPUT_BYTES, /* a matrix that has yet to be transposed */
    CODES = UPRIGHT + OUTPUT_BYTES,  /* rows of operand 0 that the card has derived */
    SPARE = CODES + CODES_BYTES,
};

G_STATIC_ASSERT(SPARE + QFS_DEVICE_SPARE_BYTES <= QFS_BATCH_WORK_BYTES);

enum {
    USUAL_SHARE = 32 << 20,
    /* What the most codes of four bits become. */
    LONGEST_SHARE = 4 * CODES_BYTES,
    /* The CPU decodes less than this in the time that the calls for it would take. */
    WORTHWHILE_BYTES = 64 << 10,
    /* So many units fill whole lines, both as values and as codes. */
    UNITS_ALIGNED = QFS_LINE,
};

struct share {
    struct qfs_engine *engine;
    struct qfs_batch *batch;
    uint64_t source_bytes, decoded_bytes;
};

/* Some of a recipe's values, and where in the work area they go. */
struct stretch {
    const struct qfs_recipe *recipe;
    const struct qfs_extent *extent;
    uint64_t at, end;
    uint32_t to;
    char *destination; /* unless NULL: they only pass through OUTPUT, on their way here */
};

uint64_t qfs_card_share_end(const struct qfs_view *view, uint64_t start, bool needs_buffer)
{
    uint64_t end = qfs_block_boundary(view, start + USUAL_SHARE);

    if (end == view->size || end < g_bytes_get_size(view->header))
        return end;

    const struct qfs_extent *extent = qfs_view_find(view, end);

    if (extent->offset > start)
        return extent->offset;

    /* Any part of a matrix that is stored column by column takes reads from all over it. */
    const struct qfs_derived *derived = extent->recipe->operands[0].derived;
    uint64_t most =
        derived && derived->derive_strip && !needs_buffer ? LONGEST_SHARE : OUTPUT_BYTES;

    return MIN(extent->offset + extent->size, qfs_block_boundary(view, start + most));
}

static uint32_t job_stride(const struct qfs_method *method)
{
    uint32_t step = UNITS_ALIGNED * method->unit_values;

    return QFS_JOB_VALUES_MAX / step * step;
}

/* Where in operand 0 the recipe's value `at` is. */
static uint64_t code_offset(const struct qfs_recipe *recipe, uint64_t at)
{
    return qfs_rate_offset(recipe->method.rates[0], recipe->first + at);
}

/* How many values from `at` on can have their codes derived on the card together. It may be 0. */
static uint64_t derivable_values(const struct qfs_recipe *recipe, uint64_t at)
{
    const struct qfs_derived *derived = recipe->operands[0].derived;
    struct qfs_rate rate = recipe->method.rates[0];
    uint32_t stride = job_stride(&recipe->method);
    uint64_t job_bytes = qfs_rate_offset(rate, stride);

    if (!derived || !derived->derive_on || derived->repeats || !qfs_recipe_is_one_stretch(recipe) ||
        stride % rate.values != 0 || job_bytes % QFS_LINE != 0 ||
        code_offset(recipe, at) % sizeof(uint32_t) != 0)
        return 0;

    /* Both ends are widened to whole granules, and the start is moved to suit a line. */
    uint64_t margin = 2 * (MAX(derived->granule, 1) * derived->row_bytes + QFS_LINE);
    uint64_t most = derived->derive_strip
                        ? MIN(derived->row_bytes / 4 * QFS_UPLOAD_MAX, CODES_BYTES)
                        : QFS_UPLOAD_MAX;

    return margin < most ? (most - margin) / job_bytes * stride : 0;
}

/* Has the card make a stretch's codes, and sets `*codes` to the line at which they begin. */
static bool derive_codes(struct share *share, struct stretch stretch, uint32_t *codes,
                         GError **error)
{
    const struct qfs_recipe *recipe = stretch.recipe;
    const struct qfs_derived *derived = recipe->operands[0].derived;
    uint64_t granule = MAX(derived->granule, 1);
    uint64_t from = code_offset(recipe, stretch.at);
    uint64_t until = code_offset(recipe, stretch.end - 1) + recipe->method.rates[0].bytes;
    uint64_t first = from / derived->row_bytes / granule * granule;
    uint64_t end = MIN(qfs_size_round_up(qfs_size_divide_up(until, derived->row_bytes), granule),
                       derived->rows);
    uint32_t skipped = (uint32_t)(from - first * derived->row_bytes);

    *codes = CODES + (uint32_t)qfs_size_round_up(skipped, QFS_LINE);
    return derived->derive_on(
        derived, first, end - first,
        (struct qfs_device_rows){&share->batch->steps, *codes - skipped, SPARE}, error);
}

/* Advances the stretch to its end. */
static bool add_jobs(struct share *share, struct stretch *stretch, uint32_t codes, GError **error)
{
    const struct qfs_recipe *recipe = stretch->recipe;
    uint32_t stride = job_stride(&recipe->method);
    int first_operand = codes == QFS_CODES_IN_INPUT ? 0 : 1;

    while (stretch->at < stretch->end) {
        struct qfs_job job =
            qfs_recipe_job(recipe, stretch->at, (uint32_t)MIN(stride, stretch->end - stretch->at),
                           stretch->extent->output);
        uint32_t size = (uint32_t)qfs_job_output_size(&job);
        void *input = qfs_batch_add(share->batch, &job, codes, stretch->to);

        if (!qfs_recipe_fetch_from(recipe, stretch->at, &job, first_operand,
                                   &share->engine->operands.derived, input, error))
            return false;
        share->source_bytes += job.input_size;
        stretch->at += job.values;
        stretch->to += size;
        if (first_operand > 0)
            codes += (uint32_t)qfs_rate_offset(recipe->method.rates[0], stride);
        if (stretch->destination &&
            (stretch->at == stretch->end || stretch->to + size > OUTPUT + OUTPUT_BYTES)) {
            qfs_batch_download(share->batch, stretch->destination, OUTPUT, stretch->to - OUTPUT);
            stretch->destination += stretch->to - OUTPUT;
            stretch->to = OUTPUT;
        }
    }
    return true;
}

static bool decode(struct share *share, struct stretch stretch, GError **error)
{
    for (uint64_t end = stretch.end; stretch.at < end;) {
        uint64_t derivable = derivable_values(stretch.recipe, stretch.at);
        uint32_t codes = QFS_CODES_IN_INPUT;

        stretch.end = derivable ? MIN(end, stretch.at + derivable) : end;
        if ((derivable && !derive_codes(share, stretch, &codes, error)) ||
            !add_jobs(share, &stretch, codes, error))
            return false;
    }
    return true;
}

/* Decodes all of each half as it is stored, and transposes it to the output. */
static bool decode_transposed(struct share *share, const struct qfs_extent *extent, GError **error)
{
    const struct qfs_recipe *recipe = extent->recipe;
    uint32_t halves = qfs_recipe_halves(recipe);
    uint32_t size = (uint32_t)extent->type->block_bytes;
    uint32_t columns = (uint32_t)recipe->transposed_from;
    uint32_t rows = (uint32_t)(recipe->values / columns);
    bool is_in_turn = recipe->pairing == QFS_IN_TURN;

    for (uint32_t half = 0; half < halves; half++) {
        struct qfs_step step = {
            .kind = size == sizeof(uint16_t) ? QFS_STEP_TRANSPOSE_16 : QFS_STEP_TRANSPOSE_32,
            .rows = rows,
            .columns = columns,
            .from = UPRIGHT,
            .from_stride = columns * size,
            .to = OUTPUT + half * (is_in_turn ? 1 : rows) * size,
            .to_stride = halves * rows * size,
            .parameter = is_in_turn ? 2 * size : size,
        };

        if (!decode(share, (struct stretch){&recipe[half], extent, 0, recipe->values, UPRIGHT},
                    error))
            return false;
        share->batch->steps.add(&share->batch->steps, &step);
    }
    return true;
}

static bool add_piece(struct share *share, const struct qfs_extent *extent, struct qfs_range piece,
                      char *buffer, GError **error)
{
    const struct qfs_recipe *recipe = extent->recipe;
    uint64_t skipped = piece.offset - extent->offset;
    uint64_t size = extent->type->block_bytes;

    share->decoded_bytes += piece.size;
    for (uint32_t half = 0; half < qfs_recipe_halves(recipe); half++)
        qfs_gpu_check(share->engine->gpu, share->batch, &recipe[half].method, extent->output);
    if (!recipe->transposed_from)
        return decode(share,
                      (struct stretch){recipe, extent, skipped / size,
                                       (skipped + piece.size) / size, OUTPUT, buffer},
                      error);
    if (!decode_transposed(share, extent, error))
        return false;
    qfs_batch_download(share->batch, buffer, OUTPUT + (uint32_t)skipped, piece.size);
    return true;
}

/* A part of a transposed matrix costs the card as much as all of it. */
static bool suits_card(const struct qfs_engine *engine, const struct qfs_extent *extent,
                       uint64_t size)
{
    if (!qfs_extent_has_blocks(extent) ||
        (size < WORTHWHILE_BYTES && engine->device != QFS_DEVICE_CUDA))
        return false;
    return !extent->recipe->transposed_from ||
           (extent->size <= OUTPUT_BYTES && size >= extent->size / 2);
}

bool qfs_card_share_fill(struct qfs_engine *engine, struct qfs_batch *batch,
                         struct qfs_reader *reader, const struct qfs_view *view,
                         struct qfs_range range, char *buffer, GError **error)
{
    struct share share = {engine, batch};
    uint64_t header_size = g_bytes_get_size(view->header);
    uint64_t end = range.offset + range.size;
    bool ok = true;

    for (struct qfs_range piece = {range.offset}; ok && piece.offset < end;
         piece.offset += piece.size) {
        const struct qfs_extent *extent =
            piece.offset < header_size ? NULL : qfs_view_find(view, piece.offset);
        char *to = buffer + (piece.offset - range.offset);

        piece.size = MIN(end, extent ? extent->offset + extent->size : header_size) - piece.offset;
        if (extent && suits_card(engine, extent, piece.size)) {
            if (share.decoded_bytes == 0)
                qfs_batch_register(batch, to, end - piece.offset);
            ok = add_piece(&share, extent, piece, to, error);
        } else {
            ok = qfs_reader_fill(reader, view, piece.offset, piece.size, to, error);
        }
    }
    if (!qfs_gpu_batch_put(engine->gpu, batch))
        return ok && qfs_reader_fill(reader, view, range.offset, range.size, buffer, error);
    engine->source_bytes += share.source_bytes;
    engine->decoded_bytes += share.decoded_bytes;
    return ok;
}
