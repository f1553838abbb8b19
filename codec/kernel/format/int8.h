/*
 * A flat stream of signed bytes, and an F32 scale per group of any size. The first product is
 * rounded to f32 before the second:
 *
 *   value = (code * scale) * settings.factor
 */
#pragma once

#include "codec/kernel/run.h"

/* A run that crosses groups: every lane has a scale of its own. */
INLINE struct floats int8_scale_ragged(const struct work *work, uint32_t at, struct floats codes)
{
    const float *scales = (const float *)work_operand(work, 1);
    float lanes[OWN_LANES];

    for (uint32_t i = 0, value = at + first_lane(); i < OWN_LANES; i++, value++)
        lanes[i] = value < work->job->values ? scales[work_entry(work, 1, value)] : 0;

    struct floats x = floats_from_lanes(lanes);

    UNROLL
    for (uint32_t i = 0; i < OWN_VECS; i++)
        x.v[i] = codes.v[i] * x.v[i];
    return x;
}

INLINE void int8_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct qfs_job *job = work->job;
    const float *scales = (const float *)work_operand(work, 1);
    uint32_t at = unit * RUN;
    uint32_t group = work_entry(work, 1, at);
    uint32_t group_end = (group + 1) * job->method.rates[1].values - job->slices[1].phase;
    struct floats x = floats_from_codes(codes_load((const uint8_t *)work_operand(work, 0) + at), 0);

    if (__builtin_expect(at + RUN <= group_end, 1))
        x = floats_affine(x, affine_whole(scales[group], NO_OFFSET));
    else
        x = int8_scale_ragged(work, at, x);
    emit_until(work, at, job->values,
               floats_affine(x, affine_whole(job->method.settings.factor, NO_OFFSET)));
}
