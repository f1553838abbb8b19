#include "codec/scheme/computed.h"

#include <inttypes.h>

enum {
    /* Up to here a sum of so many signed bytes is exact in f32. */
    ROTATION_MAX = 1 << 16,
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
            for (size_t i = 0; i < stride; i++) {
                float a = x[i];
                float b = x[i + stride];
                float c = x[i + 2 * stride];
                float d = x[i + 3 * stride];
                float half = (a + b + c + d) / 2;

                x[i] = half - d;
                x[i + stride] = half - c;
                x[i + 2 * stride] = half - b;
                x[i + 3 * stride] = half - a;
            }
        }
    }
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
    float levels[UINT8_MAX + 1];

    if (!qfs_place_read(&derived->stored, codes, total, first * columns, error) ||
        !qfs_derived_read(grid, scales, count * grid->row_bytes, first * grid->row_bytes, error))
        return false;
    for (uint32_t code = 0; code <= UINT8_MAX; code++)
        levels[code] = qfs_code_level(computed->how.code, code);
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
                                 tiling->columns * sizeof(float)},
                                *computation,
                                qfs_tiling_group(tiling)};

    if (computation->rotation && !check_rotation(computation->rotation, tiling, error))
        return NULL;
    return qfs_plan_keep(plan, &computed.derived, sizeof computed);
}
