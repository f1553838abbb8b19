/*
 * PersonaPlex's "turbo2bit": four levels under a Walsh-Hadamard rotation. A unit is one group.
 * Operand 0 has 2-bit codes, lowest bits first; operand 1 has an F16 scale per group.
 *
 * This order fixes the bits:
 *   1. Map codes to their levels, and extend with zeros to settings.transform_width.
 *   2. Run butterflies (a + b, a - b) at strides 1, 2, 4 and so on.
 *   3. Divide by settings.divisor. Multiplying by its reciprocal gives other bits.
 *   4. Multiply the group's values by its scale.
 *
 * A transform narrower than a run is done as a whole run: the further stages only add zeros.
 */
#pragma once

#include "codec/kernel/run.h"

#define TURBO2_CODE(code) \
    ((code) == 0 ? -1.5104F : (code) == 1 ? -0.4528F : (code) == 2 ? 0.4528F : 1.5104F)
#define TURBO2_STRIDES(a, b, c, d)                                                           \
    {                                                                                        \
        {                                                                                    \
            ((a) + (b)) + ((c) + (d)), ((a) - (b)) + ((c) - (d)), ((a) + (b)) - ((c) + (d)), \
                ((a) - (b)) - ((c) - (d))                                                    \
        }                                                                                    \
    }
#define TURBO2_BYTE(a, b, c, d) \
    TURBO2_STRIDES(TURBO2_CODE(a), TURBO2_CODE(b), TURBO2_CODE(c), TURBO2_CODE(d))
#define TURBO2_4(b, c, d)                                                      \
    TURBO2_BYTE(0, b, c, d), TURBO2_BYTE(1, b, c, d), TURBO2_BYTE(2, b, c, d), \
        TURBO2_BYTE(3, b, c, d)
#define TURBO2_16(c, d) TURBO2_4(0, c, d), TURBO2_4(1, c, d), TURBO2_4(2, c, d), TURBO2_4(3, c, d)
#define TURBO2_64(d) TURBO2_16(0, d), TURBO2_16(1, d), TURBO2_16(2, d), TURBO2_16(3, d)

enum {
    TURBO2_ZEROS = 256,
    TURBO2_USUAL = 128, /* size and width of a group */
};

/* The four levels of each possible byte after strides 1 and 2, worked out by the compiler. */
CONSTANT struct quad turbo2_quads[TURBO2_ZEROS + 1] = {
    TURBO2_64(0), TURBO2_64(1), TURBO2_64(2), TURBO2_64(3), {{0, 0, 0, 0}}};

/* A run of a group of `size` values, after the strides below 32. */
INLINE struct floats turbo2_run(const uint8_t *codes, uint32_t size, uint32_t run)
{
    const struct quad *quads[8];

    UNROLL
    for (uint32_t i = 0; i < 8; i++)
        quads[i] = &turbo2_quads[8 * run + i < size / 4 ? codes[8 * run + i] : TURBO2_ZEROS];
    return floats_transform(quads);
}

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

/* The strides from 32 on. */
INLINE void turbo2_join(struct floats *x, uint32_t runs)
{
    for (uint32_t stride = 1; stride < runs; stride *= 2) {
        for (uint32_t run = 0; run < runs; run++) {
            if (!(run & stride))
                turbo2_butterfly(&x[run], &x[run + stride]);
        }
    }
}

INLINE uint16_t turbo2_scale(const struct work *work, uint32_t unit)
{
    return ((const uint16_t *)work_operand(work, 1))[unit];
}

/* Decodes a group, of which `kept` values are in the job, using `runs` entries of `x`. */
INLINE void turbo2_group(const struct work *work, uint32_t unit, uint32_t size, uint32_t kept,
                         struct floats *x, uint32_t runs)
{
    const struct qfs_settings *settings = &work->job->method.settings;
    const uint8_t *codes = (const uint8_t *)work_operand(work, 0) + (size_t)unit * (size / 4);
    float scale = half_to_float(turbo2_scale(work, unit));

    UNROLL
    for (uint32_t run = 0; run < runs; run++)
        x[run] = turbo2_run(codes, size, run);
    turbo2_join(x, runs);
    UNROLL
    for (uint32_t run = 0; run < runs; run++) {
        struct floats values;

        UNROLL
        for (uint32_t i = 0; i < OWN_VECS; i++)
            values.v[i] = x[run].v[i] / vec_splat(settings->divisor) * vec_splat(scale);
        if (run * RUN + RUN <= kept)
            emit(work, unit * size + run * RUN, values);
        else if (run * RUN < kept)
            emit_lanes(work, unit * size + run * RUN, unit * size + kept, values);
    }
}

INLINE void turbo2_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    uint32_t size = work->job->method.unit_values;
    uint32_t width = work->job->method.settings.transform_width;
    uint32_t left = work->job->values - unit * size;

    /* With the usual size as a constant, the loops unroll and the group stays in registers. */
    if (__builtin_expect(size == TURBO2_USUAL && width == size && left >= size, 1)) {
        struct floats x[TURBO2_USUAL / RUN];

        turbo2_group(work, unit, TURBO2_USUAL, TURBO2_USUAL, x, TURBO2_USUAL / RUN);
    } else {
        struct floats x[QFS_TRANSFORM_MAX / RUN];

        turbo2_group(work, unit, size, left < size ? left : size, x, (width + RUN - 1) / RUN);
    }
}
