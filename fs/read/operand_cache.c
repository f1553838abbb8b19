#include "fs/read/operand_cache.h"

#include <string.h>

enum {
    /* Codes, and their scales and zero points, for a few places in a view at once. */
    BULKY_SLOTS = 12,
    SLOTS = 2 * BULKY_SLOTS,
};

/* Copies bytes that all lie in the staged rows from `first` on. */
static bool read_within(struct qfs_cache *slots, const struct qfs_derived *derived, uint64_t first,
                        void *buffer, size_t size, uint64_t offset, GError **error)
{
    uint64_t count = MIN(qfs_derived_stage_rows(derived), derived->rows - first);
    struct qfs_slot *slot;
    enum qfs_cache_result result =
        qfs_cache_acquire(slots, (struct qfs_key){derived->serial, first}, QFS_CACHE_WAIT, &slot);

    if (result == QFS_CACHE_FULL)
        return qfs_derived_read(derived, buffer, size, offset, error);

    char *rows = qfs_cache_data(slots, slot);
    bool ok = result == QFS_CACHE_HIT || (derived->derive(derived, first, count, rows, error) &&
                                          qfs_source_verify(derived->stored.source, error));

    if (ok) {
        qfs_cache_publish(slots, slot);
        memcpy(buffer, rows + (offset - first * derived->row_bytes), size);
    }
    if (offset + size > (first + count - 1) * derived->row_bytes)
        qfs_cache_pass(slots, slot);
    qfs_cache_release(slots, slot);
    return ok;
}

static bool read_staged(struct qfs_staging *stage, const struct qfs_derived *derived, void *buffer,
                        size_t size, uint64_t offset, GError **error)
{
    const struct qfs_shared_stage *shared = (const struct qfs_shared_stage *)stage;
    struct qfs_cache *slots = derived->is_bulky ? shared->bulky_slots : shared->slots;
    uint64_t rows = qfs_derived_stage_rows(derived);
    uint64_t length = rows * derived->row_bytes;

    if (rows == 0)
        return qfs_derived_read(derived, buffer, size, offset, error);
    for (size_t done = 0, piece; done < size; done += piece) {
        uint64_t at = offset + done;

        piece = MIN(size - done, length - at % length);
        if (!read_within(slots, derived, at / length * rows, (char *)buffer + done, piece, at,
                         error))
            return false;
    }
    return true;
}

void qfs_shared_stage_init(struct qfs_shared_stage *stage)
{
    *stage = (struct qfs_shared_stage){
        {read_staged},
        qfs_cache_new((uint64_t)SLOTS * QFS_STAGE_BYTES, QFS_STAGE_BYTES),
        qfs_cache_new((uint64_t)BULKY_SLOTS * QFS_BULKY_STAGE_BYTES, QFS_BULKY_STAGE_BYTES)};
}

void qfs_shared_stage_clear(struct qfs_shared_stage *stage)
{
    g_clear_pointer(&stage->slots, qfs_cache_free);
    g_clear_pointer(&stage->bulky_slots, qfs_cache_free);
}
