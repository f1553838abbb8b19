#include "fs/read/transposed.h"

#include "codec/tensor/fetch.h"
#include "codec/view/band.h"

#include <string.h>

static bool decode_rows(struct qfs_job_batch *batch, const struct qfs_recipe *strip, uint64_t start,
                        uint64_t end, uint16_t *output, GError **error)
{
    uint32_t stride = qfs_job_stride(&strip->method);
    bool ok = true;

    for (uint64_t at = start; ok && at < end; at += stride) {
        struct qfs_job job =
            qfs_recipe_job(strip, at, (uint32_t)MIN(stride, end - at), QFS_OUTPUT_BF16);
        void *input = qfs_job_batch_fetch(batch, strip, at, &job, error);

        ok = input != NULL;
        if (ok)
            qfs_job_batch_add(batch, &job, input, output + (at - start), NULL);
    }
    qfs_job_batch_run(batch);
    return ok;
}

static bool decode_band(struct qfs_job_batch *batch, const struct qfs_band *band, void *output,
                        GError **error)
{
    size_t width = band->strip_width;
    size_t height = band->height;
    size_t halves = qfs_recipe_halves(band->strips);
    size_t together = halves * QFS_BAND_JOB_ROWS;
    size_t step = MIN(height, MAX(QFS_JOB_VALUES_MAX / width / together, 1) * together);
    g_autofree uint16_t *rows = g_new(uint16_t, step * width);

    for (size_t row = 0; row < height; row += step) {
        size_t count = MIN(step, height - row);
        size_t start = row / halves * width;
        size_t values = count / halves * width;

        for (size_t i = 0; i < halves; i++) {
            if (!decode_rows(batch, &band->strips[i], start, start + values, rows + i * values,
                             error))
                return false;
        }
        qfs_band_place(band, rows, row, count, output);
    }
    return true;
}

/* For when every slot is held. */
static bool read_unshared(struct qfs_job_batch *batch, const struct qfs_band *band, uint64_t start,
                          uint64_t end, char *output, GError **error)
{
    g_autofree char *bytes = g_malloc(band->range.size);

    return decode_band(batch, band, bytes, error) &&
           memcpy(output, bytes + (start - band->range.offset), end - start);
}

/* Its top bit keeps it apart from the serials that are counted. */
static uint64_t serial_of(const struct qfs_engine *engine, const struct qfs_keyed_view *keyed,
                          const struct qfs_extent *extent)
{
    struct qfs_key key = qfs_key_make(&engine->secret, &keyed->serial, sizeof keyed->serial,
                                      &extent->offset, sizeof extent->offset);

    return key.low << 3 | 1ULL << 63;
}

bool qfs_transposed_read(struct qfs_engine *engine, struct qfs_job_batch *batch,
                         const struct qfs_keyed_view *keyed, uint64_t *at, uint64_t end,
                         char **output, struct qfs_slot **held, GError **error)
{
    uint64_t start = *at;
    const struct qfs_extent *extent = qfs_view_find(keyed->view, start);
    struct qfs_band band;
    struct qfs_slot *slot;

    qfs_band_find(&band, extent, start, serial_of(engine, keyed, extent));
    *at = MIN(end, band.range.offset + band.range.size);
    /* Nobody may be kept waiting for this reader's blocks while it waits for a band. */
    qfs_job_batch_run(batch);

    enum qfs_cache_result result = qfs_cache_acquire(
        engine->bands, (struct qfs_key){keyed->serial, band.range.offset}, QFS_CACHE_WAIT, &slot);

    if (result == QFS_CACHE_FULL)
        return read_unshared(batch, &band, start, *at, *output, error);

    char *bytes = qfs_cache_data(engine->bands, slot);
    bool ok = result == QFS_CACHE_HIT || decode_band(batch, &band, bytes, error);

    bytes += start - band.range.offset;
    if (ok)
        qfs_cache_publish(engine->bands, slot);
    if (*at == band.range.offset + band.range.size)
        qfs_cache_pass(engine->bands, slot);
    if (ok && held && *at == end) {
        *output = bytes;
        *held = slot;
        return true;
    }
    if (ok)
        memcpy(*output, bytes, *at - start);
    qfs_cache_release(engine->bands, slot);
    return ok;
}
