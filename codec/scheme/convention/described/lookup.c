/* The described weights that a kernel looks up: small codebooks, and bins in whole groups. */
#include "codec/scheme/convention/described/weight.h"

#include "codec/base/size.h"

/*
 * All levels of a codebook as one, with an entry for each choice of indices. The first level's
 * index is the most significant digit. Each "row" is one index or one entry.
 */
struct folded {
    struct qfs_derived derived;
    struct qfs_described weight;
};

static uint64_t folded_entries(const struct qfs_described *weight)
{
    uint64_t entries = 1;

    for (uint32_t level = 0; level < weight->levels; level++)
        entries = qfs_size_multiply(entries, weight->sizes[level]);
    return entries;
}

static bool fold_window(const struct qfs_described *weight, struct qfs_window window,
                        uint8_t *restrict folded, GError **error)
{
    size_t count = qfs_window_size(window);
    g_autofree uint8_t *digits = g_malloc(count);

    if (!qfs_table_read_bytes(&weight->codes, window, folded, error))
        return false;
    for (uint32_t level = 1; level < weight->levels; level++) {
        uint8_t base = (uint8_t)weight->sizes[level];

        window.row += weight->rows;
        if (!qfs_table_read_bytes(&weight->codes, window, digits, error))
            return false;
        for (size_t i = 0; i < count; i++)
            folded[i] = (uint8_t)(folded[i] * base + digits[i]);
    }
    return true;
}

static bool fold_indices(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                         void *rows, GError **error)
{
    const struct qfs_described *weight = &((const struct folded *)derived)->weight;

    for (uint64_t done = 0; done < count;) {
        struct qfs_window window = qfs_window_at(first + done, first + count, weight->columns);

        if (!fold_window(weight, window, (uint8_t *)rows + done, error))
            return false;
        done += qfs_window_size(window);
    }
    return true;
}

static bool fold_books(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                       void *rows, GError **error)
{
    const struct qfs_described *weight = &((const struct folded *)derived)->weight;
    float book[QFS_CODEBOOK_KERNEL_MAX];
    float *sums = rows;
    uint32_t digit_value = (uint32_t)derived->rows;

    for (uint32_t level = 0; level < weight->levels; level++) {
        uint32_t size = weight->sizes[level];

        if (!qfs_place_read(&weight->books, book, size * sizeof *book,
                            (uint64_t)level * weight->entries * sizeof *book, error))
            return false;
        digit_value /= size;
        for (uint32_t i = 0; i < count; i++) {
            float entry = book[((uint32_t)first + i) / digit_value % size];

            sums[i] = level ? sums[i] + entry : entry;
        }
    }
    return true;
}

static struct qfs_span span_of(const struct qfs_derived *derived)
{
    return (struct qfs_span){derived->stored.source, 0, derived};
}

static struct qfs_span keep_folded(struct qfs_plan *plan, const struct qfs_described *weight,
                                   struct qfs_derived derived)
{
    struct folded folded = {derived, *weight};

    return span_of(qfs_plan_keep(plan, &folded.derived, sizeof folded));
}

/* An operand with a byte for each value, out of the `levels` of a table. */
static struct qfs_span bytes_of(const struct qfs_described_parts *parts,
                                const struct qfs_table *table, uint32_t levels)
{
    struct qfs_described weight = parts->weight;
    uint64_t values = weight.rows * weight.columns;

    if (table->place.size == values)
        return (struct qfs_span){table->place.source, table->place.offset};
    weight.codes = *table;
    weight.levels = levels;
    return keep_folded(parts->plan, &weight,
                       (struct qfs_derived){fold_indices, table->place, values, 1});
}

bool qfs_described_fits_codebook(const struct qfs_described *weight)
{
    return weight->kind == QFS_DESCRIBED_CODEBOOK && weight->length == 1 &&
           folded_entries(weight) <= QFS_CODEBOOK_KERNEL_MAX;
}

bool qfs_described_codebook(const struct qfs_described_parts *parts, const struct qfs_grid *scales,
                            const struct qfs_tiling *tiling, struct qfs_recipe *recipe,
                            GError **error)
{
    const struct qfs_described *weight = &parts->weight;
    uint64_t entries = folded_entries(weight);
    uint64_t group = qfs_tiling_group(tiling);
    const struct qfs_derived *spread =
        qfs_grid_derive(parts->plan, scales, tiling, group, 1, parts->codes, error);

    if (!spread)
        return false;
    recipe->operands[0] = bytes_of(parts, &weight->codes, weight->levels);
    recipe->operands[1] = span_of(spread);
    if (weight->levels == 1 && entries <= QFS_PALETTE_MAX) {
        float levels[QFS_PALETTE_MAX] = {0};
        bool ok = qfs_place_read(&weight->books, levels, weight->books.size, 0, error);

        recipe->method = qfs_method_palette(levels, (uint32_t)group);
        return ok;
    }
    recipe->method = qfs_method_codebook((uint32_t)entries, (uint32_t)group);
    recipe->operands[2] =
        weight->levels == 1
            ? (struct qfs_span){weight->books.source, weight->books.offset}
            : keep_folded(parts->plan, weight,
                          (struct qfs_derived){fold_books, weight->books, entries, sizeof(float)});
    return true;
}

bool qfs_described_fits_binned(const struct qfs_described *weight)
{
    return weight->bin_indices.type && weight->group % QFS_BINNED_GROUP_STEP == 0 &&
           weight->group <= QFS_GROUP_MAX && weight->bins <= weight->group &&
           weight->columns % weight->group == 0 && qfs_dtype_is(weight->scales.type, "F32") &&
           weight->scales.stride == weight->columns / weight->group * weight->bins;
}

void qfs_described_binned(const struct qfs_described_parts *parts, struct qfs_recipe *recipe)
{
    const struct qfs_described *weight = &parts->weight;

    recipe->method = qfs_method_binned(weight->bins, (uint32_t)weight->group);
    recipe->operands[0] = bytes_of(parts, &weight->codes, 1);
    recipe->operands[1] =
        (struct qfs_span){weight->scales.place.source, weight->scales.place.offset};
    recipe->operands[2] = bytes_of(parts, &weight->bin_indices, 1);
}
