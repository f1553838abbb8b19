/* Plain floating-point numbers. F64 narrows to F32 first, as it does in PyTorch. */
#pragma once

#include "codec/kernel/run.h"

INLINE void f16_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const uint8_t *halves = (const uint8_t *)work_operand(work, 0) + (size_t)unit * RUN * 2;

    emit_until(work, unit * RUN, work->job->values, floats_load_f16(halves));
}

INLINE void bf16_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const uint16_t *run = (const uint16_t *)work_operand(work, 0) + (size_t)unit * RUN;
    float lanes[OWN_LANES];

    for (uint32_t i = 0; i < OWN_LANES; i++)
        lanes[i] = float_from_bits((uint32_t)run[first_lane() + i] << 16);
    emit_until(work, unit * RUN, work->job->values, floats_from_lanes(lanes));
}

INLINE void f32_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const float *run = (const float *)work_operand(work, 0) + (size_t)unit * RUN;

    emit_until(work, unit * RUN, work->job->values, floats_from_lanes(run + first_lane()));
}

/* value = stored + settings.scale_offset */
INLINE void f32_shifted_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const float *run = (const float *)work_operand(work, 0) + (size_t)unit * RUN;
    struct affine shift = affine_whole(1, work->job->method.settings.scale_offset);

    emit_until(work, unit * RUN, work->job->values,
               floats_affine(floats_from_lanes(run + first_lane()), shift));
}

INLINE void f64_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const double *run = (const double *)work_operand(work, 0) + (size_t)unit * RUN;
    float lanes[OWN_LANES];

    for (uint32_t i = 0; i < OWN_LANES; i++)
        lanes[i] = (float)run[first_lane() + i];
    emit_until(work, unit * RUN, work->job->values, floats_from_lanes(lanes));
}
