/* Plain floating-point numbers. F64 narrows to F32 first, as it does in PyTorch. */
#pragma once

#include "codec/kernel/run.h"

INLINE void f16_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const uint8_t *halves = (const uint8_t *)work_operand(work, 0) + (size_t)unit * RUN * 2;

    emit_until(work, unit * RUN, work->job->values, floats_load_f16(halves));
}

INLINE void f32_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const float *run = (const float *)work_operand(work, 0) + (size_t)unit * RUN;

    emit_until(work, unit * RUN, work->job->values, floats_from_lanes(run + first_lane()));
}

INLINE void f64_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const double *run = (const double *)work_operand(work, 0) + (size_t)unit * RUN;
    float lanes[OWN_LANES];

    for (uint32_t i = 0; i < OWN_LANES; i++)
        lanes[i] = (float)run[first_lane() + i];
    emit_until(work, unit * RUN, work->job->values, floats_from_lanes(lanes));
}
