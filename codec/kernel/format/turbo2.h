/*
 * PersonaPlex's "turbo2bit": four levels under a Walsh-Hadamard rotation. A unit is one group.
 * Operand 0 has 2-bit codes, lowest bits first; operand 1 has an F16 scale per group.
 *
 * This order fixes the bits:
 *   1. Map codes to settings.levels, and extend with zeros to settings.transform_width.
 *   2. Run butterflies (a + b, a - b) at strides 1, 2, 4 and so on.
 *   3. Divide by settings.divisor. Multiplying by its reciprocal gives other bits.
 *   4. Multiply the group's values by its scale.
 *
 * A transform narrower than a run is done as a whole run: the further stages only add zeros.
 */
#pragma once

#include "codec/kernel/run.h"

INLINE void turbo2_butterfly(struct floats *low, struct floats *high)
{
    UNROLL
    for (uint32_t i = 0; i < OWN_VECS; i++) {
        vec a = low->v[i];
        vec b = high->v[i];

        low->v[i] = a + b;
        high->v[i] = a - b;
    }
}

/* Decodes a group, of which `kept` values are in the job, using `runs` entries of `x`. */
INLINE void turbo2_group(const struct work *work, uint32_t unit, uint32_t size, uint32_t kept,
                         struct floats *x, uint32_t runs)
{
    const struct qfs_settings *settings = &work->job->method.settings;
    const uint8_t *codes = (const uint8_t *)work_operand(work, 0) + (size_t)unit * (size / 4);
    float scale = half_to_float(((const uint16_t *)work_operand(work, 1))[unit]);

    for (uint32_t run = 0; run < runs; run++) {
        uint32_t valid = size > run * RUN ? size - run * RUN : 0;

        x[run] = floats_transform(codes + (size_t)run * (RUN / 4), settings->levels, valid);
    }
    for (uint32_t stride = 1; stride < runs; stride *= 2) {
        for (uint32_t run = 0; run < runs; run++) {
            if (!(run & stride))
                turbo2_butterfly(&x[run], &x[run + stride]);
        }
    }
    for (uint32_t run = 0; run * RUN < kept; run++) {
        struct floats values;

        UNROLL
        for (uint32_t i = 0; i < OWN_VECS; i++)
            values.v[i] = x[run].v[i] / vec_splat(settings->divisor) * vec_splat(scale);
        emit_until(work, unit * size + run * RUN, unit * size + kept, values);
    }
}

INLINE void turbo2_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    uint32_t size = work->job->method.unit_values;
    uint32_t width = work->job->method.settings.transform_width;
    uint32_t left = work->job->values - unit * size;

    /* With the usual size as a constant, the loops unroll and the group stays in registers. */
    if (size == 128 && width == 128 && left >= 128) {
        struct floats x[128 / RUN];

        turbo2_group(work, unit, 128, 128, x, 128 / RUN);
    } else {
        struct floats x[QFS_TRANSFORM_MAX / RUN];

        turbo2_group(work, unit, size, left < size ? left : size, x, (width + RUN - 1) / RUN);
    }
}
