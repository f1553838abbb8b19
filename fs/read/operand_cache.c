#include "fs/read/operand_cache.h"

#include "codec/tensor/band_fetch.h"
#include "codec/tensor/fetch.h"

#include <string.h>

enum {
    UNIT_BYTES = 64 << 10,
    /* No more is made together than lets so many readers each have their own. */
    READERS_MIN = 16,
};

static uint64_t share_of(const struct qfs_operand_cache *operands)
{
    return qfs_cache_capacity(operands->cache) / READERS_MIN;
}

struct rows {
    const struct qfs_derived *derived;
    uint64_t first, count;
};

static bool make_rows(void *context, struct qfs_slot *slot, GError **error)
{
    const struct rows *rows = context;
    const struct qfs_derived *derived = rows->derived;

    /* These rows may take pieces from all over their tensor, which a disk would be slow to find. */
    if (rows->count < derived->rows)
        qfs_place_request(&derived->stored);
    return derived->derive(derived, rows->first, rows->count, qfs_slot_data(slot), error) &&
           qfs_source_verify(derived->stored.source, error);
}

/* Copies bytes that all lie in `rows`. */
static bool read_within(const struct qfs_derived_cache *access, struct rows rows, void *buffer,
                        size_t size, uint64_t offset, GError **error)
{
    const struct qfs_operand_cache *operands = access->context;
    uint64_t start = rows.first * rows.derived->row_bytes;
    uint64_t length = rows.count * rows.derived->row_bytes;
    struct qfs_cache_request request = {
        .key = {rows.derived->serial, rows.first},
        .size = length,
        .stay = QFS_CACHE_SPEND,
        .bytes_used = size,
        .is_last = !access->will_reread && offset + size == start + length,
        .fill = make_rows,
        .context = &rows,
    };
    struct qfs_slot *slot;

    if (!qfs_cache_get(operands->cache, &request, &slot, error))
        return false;
    if (!slot)
        return qfs_derived_read(rows.derived, buffer, size, offset, error);
    memcpy(buffer, (const char *)qfs_slot_data(slot) + (offset - start), size);
    qfs_slot_release(slot);
    return true;
}

static bool read_derived(const struct qfs_derived_cache *access, const struct qfs_derived *derived,
                         void *buffer, size_t size, uint64_t offset, GError **error)
{
    uint64_t count = qfs_derived_cached_rows(derived, share_of(access->context));
    uint64_t length = count * derived->row_bytes;

    if (count == 0)
        return qfs_derived_read(derived, buffer, size, offset, error);
    for (size_t done = 0, piece; done < size; done += piece) {
        uint64_t at = offset + done;
        uint64_t first = at / length * count;

        piece = MIN(size - done, length - at % length);
        if (!read_within(access, (struct rows){derived, first, MIN(count, derived->rows - first)},
                         (char *)buffer + done, piece, at, error))
            return false;
    }
    return true;
}

void qfs_operand_cache_init(struct qfs_operand_cache *operands, uint64_t capacity)
{
    *operands =
        (struct qfs_operand_cache){qfs_cache_new(capacity, UNIT_BYTES), {read_derived, operands}};
}

void qfs_operand_cache_clear(struct qfs_operand_cache *operands)
{
    g_clear_pointer(&operands->cache, qfs_cache_free);
}

struct bands {
    struct qfs_operand_cache *operands;
    struct qfs_band first;
    uint64_t count;
};

static bool fetch_bands(void *context, struct qfs_slot *slot, GError **error)
{
    const struct bands *bands = context;
    const struct qfs_recipe *recipe = bands->first.recipe;

    /* So may these bands. */
    for (uint32_t i = 0; bands->count < qfs_band_count(recipe) && i < qfs_recipe_halves(recipe);
         i++)
        qfs_recipe_request(&recipe[i], 0, recipe[i].values);
    return qfs_band_fetch(&bands->first, bands->count, &bands->operands->derived,
                          qfs_slot_data(slot), error);
}

bool qfs_operand_cache_hold_band(struct qfs_operand_cache *operands, const struct qfs_band *band,
                                 const void **input, struct qfs_slot **slot, GError **error)
{
    const struct qfs_recipe *recipe = band->recipe;
    enum qfs_output output = band->layout.jobs[0].output;
    struct qfs_band usual = qfs_band_make(recipe, 0, output);
    uint64_t together = qfs_band_neighbours(&usual, share_of(operands));
    uint64_t first = band->index / together * together;
    struct bands bands = {operands, qfs_band_make(recipe, first, output),
                          MIN(together, qfs_band_count(recipe) - first)};
    struct qfs_cache_request request = {
        .key = {recipe->serial, first},
        .size = bands.count * bands.first.input_size,
        .stay = QFS_CACHE_SPEND,
        .bytes_used = bands.first.input_size,
        .is_last = band->index + 1 == first + bands.count,
        .fill = fetch_bands,
        .context = &bands,
    };

    if (!qfs_cache_get(operands->cache, &request, slot, error))
        return false;
    *input = *slot ? (char *)qfs_slot_data(*slot) + (band->index - first) * usual.input_size : NULL;
    return true;
}
