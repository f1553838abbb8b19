#include "codec/scheme/computed.h"

#include "codec/kernel/hadamard.h"

#include <inttypes.h>

enum {
    /* Up to here a sum of so many signed bytes is exact in f32. */
    ROTATION_MAX = 1 << 16,
    LEVELS = UINT8_MAX + 1,
};

struct computed {
    struct qfs_derived derived;
    struct qfs_computation how;
    uint64_t group;
};

static void rotate(float *values, size_t count, size_t size)
{
    for (size_t stride = 1; stride < size; stride *= 4) {
        for (float *x = values; x < values + count; x += 4 * stride) {
            for (size_t i = 0; i < stride; i++)
                hadamard_four(x + i, stride);
        }
    }
}

static void list_levels(struct qfs_code code, float levels[LEVELS])
{
    for (uint32_t i = 0; i < LEVELS; i++)
        levels[i] = qfs_code_level(code, i);
}

static bool derive(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct computed *computed = (const struct computed *)derived;
    const struct qfs_derived *grid = computed->how.scales;
    size_t columns = derived->row_bytes / sizeof(float);
    size_t total = count * columns;
    size_t group = computed->group;
    g_autofree uint8_t *codes = g_malloc(total);
    g_autofree float *scales = g_malloc(count * grid->row_bytes);
    float *values = rows;
    float levels[LEVELS];

    if (!qfs_place_read(&derived->stored, codes, total, first * columns, error) ||
        !qfs_derived_read(grid, scales, count * grid->row_bytes, first * grid->row_bytes, error))
        return false;
    list_levels(computed->how.code, levels);
    for (size_t i = 0; i < total; i++)
        values[i] = levels[codes[i]];
    rotate(values, total, computed->how.rotation);
    for (const float *scale = scales; total > 0; scale++, values += group, total -= group) {
        for (size_t i = 0; computed->how.divides && i < group; i++)
            values[i] /= *scale;
        for (size_t i = 0; !computed->how.divides && i < group; i++)
            values[i] *= *scale;
    }
    return qfs_source_verify(grid->stored.source, error);
}

static bool derive_on(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                      struct qfs_device_rows rows, GError **error)
{
    const struct computed *computed = (const struct computed *)derived;
    const struct qfs_derived *grid = computed->how.scales;
    struct qfs_step_queue *queue = rows.queue;
    size_t columns = derived->row_bytes / sizeof(float);
    size_t scales_size = count * grid->row_bytes;
    struct qfs_step step = {QFS_STEP_LOOK_UP, .columns = (uint32_t)(count * columns),
                            .from = rows.spare, .to = rows.to, .with = rows.spare + QFS_UPLOAD_MAX};

    if (!qfs_place_read(&derived->stored, queue->upload(queue, step.columns, step.from),
                        step.columns, first * columns, error))
        return false;
    list_levels(computed->how.code, queue->upload(queue, LEVELS * sizeof(float), step.with));
    queue->add(queue, &step);
    step.kind = QFS_STEP_HADAMARD;
    for (step.parameter = 1; step.parameter < computed->how.rotation; step.parameter *= 4)
        queue->add(queue, &step);
    if (!qfs_derived_read(grid, queue->upload(queue, scales_size, step.with), scales_size,
                          first * grid->row_bytes, error))
        return false;
    step.kind = computed->how.divides ? QFS_STEP_DIVIDE : QFS_STEP_SCALE;
    step.parameter = (uint32_t)computed->group;
    queue->add(queue, &step);
    return qfs_source_verify(grid->stored.source, error);
}

static bool check_rotation(uint64_t size, const struct qfs_tiling *tiling, GError **error)
{
    if (size < 4 || size > ROTATION_MAX || (size & (size - 1)) || __builtin_ctzll(size) % 2 != 0)
        return qfs_fail(error, "its rotation's size, %" PRIu64 ", should be a power of 4 up to %d",
                        size, ROTATION_MAX);
    return (tiling->columns % size == 0 && tiling->block_columns % size == 0) ||
           qfs_fail(error,
                    "its sizes disagree: its rows and scales do not fit a rotation of %" PRIu64
                    " values",
                    size);
}

const struct qfs_derived *qfs_computed_derive(struct qfs_plan *plan,
                                              const struct qfs_computation *computation,
                                              const struct qfs_tiling *tiling, GError **error)
{
    struct computed computed = {{derive, computation->codes, tiling->matrices * tiling->rows,
                                 tiling->columns * sizeof(float), .derive_on = derive_on},
                                *computation,
                                qfs_tiling_group(tiling)};

    if (computation->rotation && !check_rotation(computation->rotation, tiling, error))
        return NULL;
    return qfs_plan_keep(plan, &computed.derived, sizeof computed);
}
