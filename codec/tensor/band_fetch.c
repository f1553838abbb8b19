#include "codec/tensor/band_fetch.h"

#include "codec/base/size.h"
#include "codec/tensor/fetch.h"
#include "codec/tensor/gather.h"

#include <string.h>

enum {
    /* The stored rows that are shared out among bands together stay in the processor's cache. */
    ROWS_BYTES = 256 << 10,
    /* A matrix that is stored by columns has its strips at hand, but not so its scales. */
    BY_COLUMNS_BYTES = 8 << 20,
    CHUNK = 16,
};

/* Some tiles of some neighbouring bands, and where their inputs go. */
struct wanted {
    const struct qfs_band *first;
    struct qfs_band last; /* the others are laid out like the first */
    size_t first_tile, end_tile;
    char *inputs;
};

/* One operand of one half. */
struct operand {
    const struct qfs_recipe *recipe;
    uint32_t half;
    int index;
    const struct qfs_derived_cache *cache;
};

static bool is_stored_by_columns(const struct qfs_span *span)
{
    return span->derived && span->derived->derive_strip;
}

uint64_t qfs_band_neighbours(const struct qfs_band *band, uint64_t most_bytes)
{
    const struct qfs_recipe *recipe = band->recipe;
    uint64_t piece = qfs_rate_offset(recipe->method.rates[0], recipe->band_width);
    uint64_t wanted = is_stored_by_columns(&recipe->operands[0])
                          ? qfs_size_divide_up(BY_COLUMNS_BYTES, band->input_size)
                          : qfs_size_divide_up(QFS_PIECE_BYTES, piece);
    uint64_t most = CLAMP(most_bytes / band->input_size, 1, wanted);

    return qfs_size_even_share(qfs_band_count(recipe), most);
}

static const struct qfs_band *band_at(const struct wanted *wanted, uint64_t index)
{
    return index == wanted->last.index ? &wanted->last : wanted->first;
}

static const struct qfs_slice *slice_of(const struct qfs_band *band, struct operand operand)
{
    return &band->layout.jobs[operand.half].slices[operand.index];
}

/* Where an operand goes, for one tile of the band with this index. */
static char *place_of(const struct wanted *wanted, uint64_t index, size_t tile,
                      struct operand operand)
{
    const struct qfs_band *band = band_at(wanted, index);

    return wanted->inputs + (index - wanted->first->index) * wanted->first->input_size +
           (tile - wanted->first_tile) * band->tile_input_size +
           qfs_band_half_start(band, operand.half) + slice_of(band, operand)->at;
}

/* The bytes of each of the operand's rows that the band with this index takes. */
static struct qfs_strip strip_of(const struct wanted *wanted, uint64_t index,
                                 struct operand operand)
{
    const struct qfs_band *band = band_at(wanted, index);

    return (struct qfs_strip){.left = qfs_rate_offset(operand.recipe->method.rates[operand.index],
                                                      index * band->recipe->band_width),
                              .size = slice_of(band, operand)->size / band->layout.tile_height};
}

/* Most pieces are a few cache lines or less, for which a call would cost more than the copy. */
static void copy_pieces(const char *from, size_t stride, size_t size, size_t count, char *to)
{
    if (size == stride) {
        memcpy(to, from, count * size);
        return;
    }
    for (size_t i = 0; size < CHUNK && i < count; i++)
        memcpy(to + i * size, from + i * stride, size);
    for (size_t i = 0; size >= CHUNK && i < count; i++, from += stride, to += size) {
        for (size_t at = 0; at + CHUNK < size; at += CHUNK)
            memcpy(to + at, from + at, CHUNK);
        memcpy(to + size - CHUNK, from + size - CHUNK, CHUNK);
    }
}

/* Gives a band its part of a `strip`, which has been read into `rows`, `stride` apart. */
static void share_out(const struct wanted *wanted, uint64_t index, struct operand operand,
                      struct qfs_strip strip, const char *rows, size_t stride)
{
    struct qfs_strip own = strip_of(wanted, index, operand);
    size_t height = wanted->first->layout.tile_height;

    for (size_t done = 0, count; done < strip.count; done += count) {
        size_t row = strip.first + done;

        count = MIN(strip.count - done, height - row % height);
        copy_pieces(rows + done * stride + (own.left - strip.left), stride, own.size, count,
                    place_of(wanted, index, row / height, operand) + row % height * own.size);
    }
}

/* How the strips of an operand are read. */
enum way {
    BY_COLUMNS, /* it has a function for that */
    WHOLE_ROWS, /* with what lies between the pieces */
    BY_PIECES,
};

static uint64_t row_bytes_of(struct operand operand)
{
    return qfs_rate_offset(operand.recipe->method.rates[operand.index],
                           operand.recipe->transposed_from);
}

static uint64_t start_of(struct operand operand)
{
    return qfs_rate_offset(operand.recipe->method.rates[operand.index], operand.recipe->first);
}

static bool can_read_by_columns(struct operand operand, struct qfs_strip strip)
{
    const struct qfs_span *span = &operand.recipe->operands[operand.index];
    const struct qfs_derived *derived = span->derived;
    uint64_t end = strip.first + strip.count;

    return is_stored_by_columns(span) && start_of(operand) == 0 &&
           row_bytes_of(operand) == derived->row_bytes && strip.first % derived->granule == 0 &&
           (end % derived->granule == 0 || end == derived->rows) &&
           (strip.left | strip.size) % sizeof(uint32_t) == 0;
}

static enum way choose_way(struct operand operand, struct qfs_strip strip)
{
    const struct qfs_derived *derived = operand.recipe->operands[operand.index].derived;
    uint64_t row_bytes = row_bytes_of(operand);

    if (can_read_by_columns(operand, strip))
        return BY_COLUMNS;
    return (derived && derived->row_bytes >= row_bytes) ||
                   qfs_gathering_reads_gap(strip.size, row_bytes - strip.size)
               ? WHOLE_ROWS
               : BY_PIECES;
}

static bool read_strip(struct operand operand, enum way way, struct qfs_strip strip, char *rows,
                       GError **error)
{
    const struct qfs_span *span = &operand.recipe->operands[operand.index];
    uint64_t row_bytes = row_bytes_of(operand);
    uint64_t offset = start_of(operand) + strip.first * row_bytes;

    if (way == BY_COLUMNS)
        return span->derived->derive_strip(span->derived, strip, rows, error);
    if (way == WHOLE_ROWS)
        return qfs_span_read(span, operand.cache, rows, strip.count * row_bytes, offset, error);
    for (uint64_t row = 0; row < strip.count; row++) {
        if (!qfs_span_read(span, operand.cache, rows + row * strip.size, strip.size,
                           offset + row * row_bytes + strip.left, error))
            return false;
    }
    return true;
}

/* The strip of an operand that the bands from index `first` to index `last` take together. */
static struct qfs_strip joint_strip(const struct wanted *wanted, uint64_t first, uint64_t last,
                                    struct operand operand)
{
    const struct qfs_band_layout *layout = &wanted->first->layout;
    struct qfs_strip strip = strip_of(wanted, first, operand);
    struct qfs_strip end = strip_of(wanted, last, operand);

    strip.size = end.left + end.size - strip.left;
    strip.first = wanted->first_tile * layout->tile_height;
    strip.count = MIN(wanted->end_tile * layout->tile_height, layout->height) - strip.first;
    return strip;
}

/* Reads that strip, a few rows at a time, and shares those out. */
static bool fetch_together(const struct wanted *wanted, uint64_t first, uint64_t last,
                           struct operand operand, GError **error)
{
    struct qfs_strip strip = joint_strip(wanted, first, last, operand);
    enum way way = choose_way(operand, strip);
    uint64_t granule =
        way == BY_COLUMNS ? operand.recipe->operands[operand.index].derived->granule : 1;

    if (way == WHOLE_ROWS) {
        strip.left = 0;
        strip.size = row_bytes_of(operand);
    }

    uint64_t end = strip.first + strip.count;
    uint64_t step = MIN(MAX(ROWS_BYTES / strip.size / granule, 1) * granule, strip.count);
    g_autofree char *rows = g_malloc(step * strip.size);

    for (; strip.first < end; strip.first += step) {
        strip.count = MIN(step, end - strip.first);
        if (!read_strip(operand, way, strip, rows, error))
            return false;
        for (uint64_t index = first; index <= last; index++)
            share_out(wanted, index, operand, strip, rows, strip.size);
    }
    return true;
}

/* An operand that is the same for all rows. */
static bool fetch_constant(const struct wanted *wanted, uint64_t index, struct operand operand,
                           GError **error)
{
    const struct qfs_recipe *recipe = operand.recipe;
    size_t size = slice_of(band_at(wanted, index), operand)->size;
    char *first = place_of(wanted, index, wanted->first_tile, operand);
    uint64_t offset = qfs_band_operand_is_per_column(recipe, operand.index)
                          ? index * wanted->first->recipe->band_width * sizeof(int32_t)
                          : 0;

    if (!qfs_span_read(&recipe->operands[operand.index], operand.cache, first, size, offset, error))
        return false;
    for (size_t tile = wanted->first_tile + 1; tile < wanted->end_tile; tile++)
        memcpy(place_of(wanted, index, tile, operand), first, size);
    return true;
}

/* An input is hashed, so what no operand fills must be zeros. */
static void clear_padding(const struct wanted *wanted, uint64_t index, struct operand operand)
{
    const struct qfs_band *band = band_at(wanted, index);
    size_t size = slice_of(band, operand)->size;
    bool grows = operand.recipe->method.rates[operand.index].values != 0;

    for (size_t tile = wanted->first_tile; tile < wanted->end_tile; tile++) {
        size_t filled =
            grows ? size / band->layout.tile_height * qfs_band_tile_height(band, tile) : size;

        memset(place_of(wanted, index, tile, operand) + filled, 0,
               qfs_size_round_up(size, QFS_SLICE_ALIGNMENT) - filled);
    }
}

static bool fetch_operand(const struct wanted *wanted, struct operand operand, GError **error)
{
    uint64_t first = wanted->first->index;
    uint64_t last = wanted->last.index;
    bool is_constant = operand.recipe->method.rates[operand.index].values == 0;
    bool is_one_by_one =
        is_constant || can_read_by_columns(operand, joint_strip(wanted, first, first, operand));
    bool ok = is_one_by_one || fetch_together(wanted, first, last, operand, error);

    for (uint64_t index = first; ok && index <= last; index++) {
        if (is_one_by_one)
            ok = is_constant ? fetch_constant(wanted, index, operand, error)
                             : fetch_together(wanted, index, index, operand, error);
        clear_padding(wanted, index, operand);
    }
    return ok;
}

static bool fetch(const struct wanted *wanted, const struct qfs_derived_cache *cache,
                  GError **error)
{
    const struct qfs_recipe *recipe = wanted->first->recipe;
    struct qfs_derived_cache access = cache ? *cache : (struct qfs_derived_cache){0};

    /* Every band takes a part of each row. */
    access.will_reread = wanted->last.index + 1 < qfs_band_count(recipe);
    for (uint32_t half = 0; half < qfs_recipe_halves(recipe); half++) {
        struct operand operand = {&recipe[half], half, 0, cache ? &access : NULL};

        for (; operand.index < QFS_OPERANDS_MAX && recipe[half].operands[operand.index].source;
             operand.index++) {
            if (!fetch_operand(wanted, operand, error))
                return false;
        }
        if (!qfs_recipe_verify(&recipe[half], error))
            return false;
    }
    for (uint64_t index = wanted->first->index; index <= wanted->last.index; index++)
        memset(place_of(wanted, index, wanted->end_tile, (struct operand){recipe}), 0,
               QFS_INPUT_SLACK);
    return true;
}

bool qfs_band_fetch(const struct qfs_band *band, uint64_t count,
                    const struct qfs_derived_cache *cache, void *inputs, GError **error)
{
    struct qfs_band last =
        qfs_band_make(band->recipe, band->index + count - 1, band->layout.jobs[0].output);

    return fetch(&(struct wanted){band, last, 0, band->tiles, inputs}, cache, error);
}

bool qfs_band_fetch_tile(const struct qfs_band *band, size_t tile,
                         const struct qfs_derived_cache *cache, void *input, GError **error)
{
    return fetch(&(struct wanted){band, *band, tile, tile + 1, input}, cache, error);
}
