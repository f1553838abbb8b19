#include "fs/read/operand_cache.h"

#include "codec/base/size.h"
#include "codec/tensor/band_fetch.h"
#include "codec/tensor/fetch.h"

#include <string.h>

enum {
    UNIT_BYTES = 64 << 10,
    /* No more is made together than lets so many readers each have their own. */
    READERS_MIN = 16,
    /* Rows that are made together are cut into at most so many strips, of at least these sizes. */
    STRIPS_MAX = 16,
    STRIP_WIDTH_STEP = 256,
    STRIP_BYTES_MIN = 256 << 10,
};

static uint64_t share_of(const struct qfs_operand_cache *operands)
{
    return qfs_cache_capacity(operands->cache) / READERS_MIN;
}

/* What the cache holds of a derived operand: a strip of some rows, which may be all their width. */
struct entry {
    const struct qfs_derived *derived;
    struct qfs_strip strip;
};

/* Bytes that are wanted, which all lie in the rows of one entry. */
struct wanted {
    char *buffer;
    uint64_t start, end;
};

static bool make_entry(void *context, struct qfs_slot *slot, GError **error)
{
    const struct entry *entry = context;
    const struct qfs_derived *derived = entry->derived;
    struct qfs_strip strip = entry->strip;
    bool is_narrow = strip.size < derived->row_bytes;

    /* It may take pieces from all over its tensor, which a disk would be slow to find. */
    if (is_narrow || strip.count < derived->rows)
        qfs_source_request(derived->stored.source, derived->stored.offset, derived->stored.size);
    return (is_narrow
                ? derived->derive_strip(derived, strip, qfs_slot_data(slot), error)
                : derived->derive(derived, strip.first, strip.count, qfs_slot_data(slot), error)) &&
           qfs_source_verify(derived->stored.source, error);
}

/* How many of an entry's bytes come before this offset in its operand. */
static uint64_t bytes_before(const struct entry *entry, uint64_t offset)
{
    struct qfs_strip strip = entry->strip;
    uint64_t column = offset % entry->derived->row_bytes;

    return (offset / entry->derived->row_bytes - strip.first) * strip.size +
           CLAMP(column, strip.left, strip.left + strip.size) - strip.left;
}

/* Copies an entry's bytes from `at` to `end` to their places among those that are wanted. */
static void copy_out(const struct entry *entry, const char *bytes, uint64_t at, uint64_t end,
                     struct wanted wanted)
{
    struct qfs_strip strip = entry->strip;
    uint64_t row_bytes = entry->derived->row_bytes;
    uint64_t place = (strip.first + at / strip.size) * row_bytes + strip.left + at % strip.size;
    uint64_t piece = strip.size == row_bytes ? end - at : strip.size - at % strip.size;

    for (; at < end; at += piece, place += piece + row_bytes - strip.size, piece = strip.size)
        memcpy(wanted.buffer + (place - wanted.start), bytes + at, MIN(piece, end - at));
}

enum outcome {
    COPIED,
    BUSY, /* another thread is making the entry */
    NO_ROOM,
    FAILED,
};

static enum outcome read_entry(const struct qfs_derived_cache *access, struct entry entry,
                               struct wanted wanted, bool may_wait, GError **error)
{
    const struct qfs_operand_cache *operands = access->context;
    uint64_t start = bytes_before(&entry, wanted.start);
    uint64_t end = bytes_before(&entry, wanted.end);
    uint64_t size = entry.strip.count * entry.strip.size;
    bool is_busy = false;
    struct qfs_cache_request request = {
        .key = {entry.derived->serial,
                entry.strip.first * entry.derived->row_bytes + entry.strip.left},
        .size = size,
        .stay = QFS_CACHE_SPEND,
        .bytes_used = end - start,
        .is_last = !access->will_reread && end == size,
        .fill = make_entry,
        .context = &entry,
        .is_busy = may_wait ? NULL : &is_busy,
    };
    struct qfs_slot *slot;

    if (start == end)
        return COPIED;
    if (!qfs_cache_get(operands->cache, &request, &slot, error))
        return FAILED;
    if (!slot)
        return is_busy ? BUSY : NO_ROOM;
    copy_out(&entry, qfs_slot_data(slot), start, end, wanted);
    qfs_slot_release(slot);
    return COPIED;
}

/*
 * Threads that come to the same rows would all wait for the first to make them. So, where strips
 * cost no more than whole rows, each makes those that no other has begun, and only then waits.
 */
static bool read_within(const struct qfs_derived_cache *access, const struct qfs_derived *derived,
                        struct qfs_strip rows, struct wanted wanted, GError **error)
{
    uint64_t most =
        derived->derive_strip ? CLAMP(rows.count * rows.size / STRIP_BYTES_MIN, 1, STRIPS_MAX) : 1;
    uint64_t width = qfs_size_round_up(qfs_size_divide_up(rows.size, most), STRIP_WIDTH_STEP);
    bool is_copied[STRIPS_MAX] = {0};

    for (int pass = 0; pass < 2; pass++) {
        for (uint64_t i = 0, left = 0; left < rows.size; i++, left += width) {
            struct entry entry = {derived,
                                  {rows.first, rows.count, left, MIN(width, rows.size - left)}};
            enum outcome outcome =
                is_copied[i] ? COPIED : read_entry(access, entry, wanted, pass > 0, error);

            if (outcome == FAILED)
                return false;
            if (outcome == NO_ROOM)
                return qfs_derived_read(derived, wanted.buffer, wanted.end - wanted.start,
                                        wanted.start, error);
            is_copied[i] = outcome == COPIED;
        }
    }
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
        struct qfs_strip rows = {first, MIN(count, derived->rows - first), 0, derived->row_bytes};

        piece = MIN(size - done, length - at % length);
        if (!read_within(access, derived, rows,
                         (struct wanted){(char *)buffer + done, at, at + piece}, error))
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
