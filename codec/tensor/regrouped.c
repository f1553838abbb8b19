/*
 * A run that is whole blocks moves as it is stored. Half of a k-quant's block cannot, since both
 * halves share a scale, so such a tensor is decoded first and its floats move.
 */
#include "codec/tensor/regrouped.h"

#include "codec/tensor/reworked.h"

#include <string.h>

enum {
    /* So much is read at a time, and stays in the processor's cache until it has been moved. */
    STEP_BYTES = 256 << 10,
};

struct piece {
    struct qfs_span span;
    uint64_t start, size;
};

/* Each of its rows is `outer` runs. `inner` rows are a period, whose runs are stored together. */
struct regrouped {
    struct qfs_derived derived;
    uint64_t outer, inner, run_bytes;
    struct piece pieces[]; /* the stored bytes, end to end */
};

static bool read_stored(const struct regrouped *regrouped, char *buffer, size_t size,
                        uint64_t offset, GError **error)
{
    for (const struct piece *piece = regrouped->pieces; size > 0; piece++) {
        const struct qfs_source *source = piece->span.source;
        uint64_t skipped = MIN(offset, piece->size);
        size_t taken = MIN(size, piece->size - skipped);

        if (taken > 0 &&
            (!qfs_span_read(&piece->span, NULL, buffer, taken, piece->start + skipped, error) ||
             (source != regrouped->derived.stored.source && !qfs_source_verify(source, error))))
            return false;
        buffer += taken;
        size -= taken;
        offset -= skipped;
    }
    return true;
}

/* Makes `count` rows out of `outer` stretches of `count` runs each. */
static void exchange(const struct regrouped *regrouped, const char *from, uint64_t count, char *to)
{
    size_t size = regrouped->run_bytes;

    for (uint64_t row = 0; row < count; row++) {
        for (uint64_t i = 0; i < regrouped->outer; i++, to += size)
            memcpy(to, from + (i * count + row) * size, size);
    }
}

static bool make_periods(const struct regrouped *regrouped, uint64_t first, uint64_t count,
                         char *scratch, char *rows, GError **error)
{
    size_t size = regrouped->derived.row_bytes;

    if (!read_stored(regrouped, scratch, count * size, first * size, error))
        return false;
    for (uint64_t row = 0; row < count; row += regrouped->inner)
        exchange(regrouped, scratch + row * size, regrouped->inner, rows + row * size);
    return true;
}

static bool make_part_of_period(const struct regrouped *regrouped, uint64_t first, uint64_t count,
                                char *scratch, char *rows, GError **error)
{
    uint64_t within = first % regrouped->inner;
    uint64_t run = (first - within) * regrouped->outer + within;
    size_t size = count * regrouped->run_bytes;

    for (uint64_t i = 0; i < regrouped->outer; i++, run += regrouped->inner) {
        if (!read_stored(regrouped, scratch + i * size, size, run * regrouped->run_bytes, error))
            return false;
    }
    exchange(regrouped, scratch, count, rows);
    return true;
}

static bool derive(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct regrouped *regrouped = (const struct regrouped *)derived;
    uint64_t inner = regrouped->inner;
    uint64_t most = MIN(MAX(STEP_BYTES / derived->row_bytes, 1), count);
    g_autofree char *scratch = g_malloc(most * derived->row_bytes);

    for (uint64_t done = 0, step; done < count; done += step) {
        uint64_t within = (first + done) % inner;
        uint64_t left = MIN(most, count - done);
        bool is_whole = within == 0 && left >= inner;

        step = is_whole ? left / inner * inner : MIN(left, inner - within);
        if (!(is_whole ? make_periods
                       : make_part_of_period)(regrouped, first + done, step, scratch,
                                              (char *)rows + done * derived->row_bytes, error))
            return false;
    }
    return true;
}

/* A method has no padding, and the same bits if it is the same. */
static bool is_same_method(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct qfs_method)) == 0;
}

static bool can_move_as_stored(const struct qfs_recipe *recipes, size_t count, uint64_t run)
{
    for (const struct qfs_recipe *recipe = recipes; recipe < recipes + count; recipe++) {
        if (recipe->method.rates[1].bytes || !qfs_recipe_has_separate_rows(recipe, run) ||
            !is_same_method(&recipe->method, &recipes->method))
            return false;
    }
    return true;
}

struct qfs_recipe qfs_recipes_regroup(struct qfs_recipe *recipes, size_t count,
                                      struct qfs_regrouping regrouping, GPtrArray **kept)
{
    size_t size = sizeof(struct regrouped) + count * sizeof(struct piece);
    g_autofree struct regrouped *regrouped = g_malloc0(size);
    struct qfs_derived *derived = &regrouped->derived;
    bool decodes = !can_move_as_stored(recipes, count, regrouping.run);
    uint64_t values = 0;

    for (size_t i = 0; i < count; i++) {
        if (decodes)
            qfs_recipe_decode_first(&recipes[i], kept);

        struct qfs_rate rate = recipes[i].method.rates[0];

        regrouped->pieces[i] =
            (struct piece){recipes[i].operands[0], qfs_rate_offset(rate, recipes[i].first),
                           qfs_rate_offset(rate, recipes[i].values)};
        values += recipes[i].values;
    }

    const struct piece *piece = regrouped->pieces;
    const struct qfs_derived *old = piece->span.derived;

    regrouped->outer = regrouping.outer;
    regrouped->inner = regrouping.inner;
    regrouped->run_bytes = qfs_rate_offset(recipes->method.rates[0], regrouping.run);
    derived->derive = derive;
    derived->stored = old ? old->stored
                          : (struct qfs_place){piece->span.source,
                                               piece->span.offset + piece->start, piece->size};
    derived->rows = values / (regrouping.outer * regrouping.run);
    derived->row_bytes = regrouping.outer * regrouped->run_bytes;
    derived->is_from_f32 = !old || old->is_from_f32;
    return (struct qfs_recipe){
        .method = recipes->method,
        .operands = {{piece->span.source, .derived = qfs_derived_keep(derived, size, kept)}},
        .values = values,
    };
}
