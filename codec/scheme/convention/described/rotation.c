/*
 * W times the transpose of Q. Each sum starts at zero and takes its products in the order of the
 * columns, in f32. Vectors run across rows of W, so how rows are batched changes no bit.
 */
#include "codec/scheme/convention/described/weight.h"

/* A tile of sums fills half the registers of the smallest vector unit. */
enum {
    LANES = 4,
    PANEL_VECTORS = 2,
    PANEL_ROWS = LANES * PANEL_VECTORS, /* of W */
    TILE_ROWS = 4,                      /* of Q */
    STRIP_ROWS = 8 * TILE_ROWS,         /* of Q that are read together */
};

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

struct rotated {
    struct qfs_derived derived;
    const struct qfs_derived *values;
    struct qfs_place rotation;
};

/* Copies rows into panels of PANEL_ROWS, each column by column. Rows that the last lacks are 0. */
static float *make_panels(const float *rows, size_t count, size_t length)
{
    float *panels = g_new0(float, (count + PANEL_ROWS - 1) * length);

    for (size_t row = 0; row < count; row++) {
        float *to = panels + row / PANEL_ROWS * PANEL_ROWS * length + row % PANEL_ROWS;

        for (size_t k = 0; k < length; k++)
            to[k * PANEL_ROWS] = rows[row * length + k];
    }
    return panels;
}

/* Writes the first `height` by `width` of the sums of a panel with TILE_ROWS rows of Q. */
static void multiply_tile(const lanes *panel, const float *q, size_t length, size_t height,
                          size_t width, float *result)
{
    lanes sums[TILE_ROWS][PANEL_VECTORS] = {0};

    for (size_t k = 0; k < length; k++) {
        for (size_t j = 0; j < TILE_ROWS; j++) {
            for (size_t v = 0; v < PANEL_VECTORS; v++)
                sums[j][v] += panel[k * PANEL_VECTORS + v] * q[j * length + k];
        }
    }
    for (size_t row = 0; row < height; row++) {
        for (size_t j = 0; j < width; j++)
            result[row * length + j] = sums[j][row / LANES][row % LANES];
    }
}

static bool derive(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct rotated *rotated = (const struct rotated *)derived;
    size_t length = derived->row_bytes / sizeof(float);

    if (!qfs_derived_read(rotated->values, rows, count * derived->row_bytes,
                          first * derived->row_bytes, error))
        return false;

    g_autofree float *panels = make_panels(rows, count, length);
    g_autofree float *strip = g_malloc0(STRIP_ROWS * derived->row_bytes);

    for (size_t top = 0; top < length; top += STRIP_ROWS) {
        size_t taken = MIN(length - top, STRIP_ROWS);

        if (!qfs_place_read(&rotated->rotation, strip, taken * derived->row_bytes,
                            top * derived->row_bytes, error))
            return false;
        for (size_t row = 0; row < count; row += PANEL_ROWS) {
            for (size_t j = 0; j < taken; j += TILE_ROWS)
                multiply_tile((const lanes *)(panels + row * length), strip + j * length, length,
                              MIN(count - row, PANEL_ROWS), MIN(taken - j, TILE_ROWS),
                              (float *)rows + row * length + top + j);
        }
    }
    return qfs_source_verify(rotated->rotation.source, error);
}

static bool derive_on(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                      struct qfs_device_rows rows, GError **error)
{
    const struct rotated *rotated = (const struct rotated *)derived;
    struct qfs_step_queue *queue = rows.queue;
    uint32_t row_bytes = (uint32_t)derived->row_bytes;
    uint32_t length = row_bytes / sizeof(float);
    uint32_t strip = rows.spare + QFS_UPLOAD_MAX;

    if (!qfs_derived_read(rotated->values, queue->upload(queue, count * row_bytes, rows.spare),
                          count * row_bytes, first * row_bytes, error))
        return false;
    for (uint32_t top = 0, taken; top < length; top += taken) {
        taken = MIN(length - top, QFS_UPLOAD_MAX / row_bytes);

        size_t size = (size_t)taken * row_bytes;

        if (!qfs_place_read(&rotated->rotation, queue->upload(queue, size, strip), size,
                            (uint64_t)top * row_bytes, error))
            return false;
        queue->add(queue, &(struct qfs_step){QFS_STEP_MULTIPLY, (uint32_t)count, length, rows.spare,
                                             row_bytes, rows.to + top * (uint32_t)sizeof(float),
                                             row_bytes, strip, taken});
    }
    return qfs_source_verify(rotated->rotation.source, error);
}

const struct qfs_derived *qfs_described_rotated(struct qfs_plan *plan,
                                                const struct qfs_derived *values,
                                                const struct qfs_stored *rotation)
{
    uint64_t length = rotation->shape.dims[0];
    struct rotated rotated = {{.derive = derive,
                               .stored = values->stored,
                               .rows = values->rows / length,
                               .row_bytes = length * sizeof(float),
                               .cached_bytes = QFS_CACHED_BYTES_USUAL,
                               .derive_on = derive_on},
                              values,
                              qfs_place_of(rotation)};

    return qfs_plan_keep(plan, &rotated.derived, sizeof rotated);
}
