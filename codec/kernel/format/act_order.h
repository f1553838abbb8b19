/*
 * A matrix of integer codes whose columns are shared out among groups in any order. Operands 1 and
 * 2 have, for each row, an F32 for each group. Operand 3 has each column's group, as an I32.
 *
 *   value = (level - offset[group]) * scale[group]
 */
#pragma once

#include "codec/kernel/format/stream.h"

/* For a run that lies in two rows, or ends the job. */
INLINE struct floats act_order_gather_ragged(const struct work *work, int operand, uint32_t at)
{
    const struct qfs_rate *rate = &work->job->method.rates[1];
    const float *rows = (const float *)work_operand(work, operand);
    const uint32_t *groups = (const uint32_t *)work_operand(work, 3);
    uint32_t count = rate->bytes / (uint32_t)sizeof(float);
    float lanes[OWN_LANES];

    for (uint32_t i = 0; i < OWN_LANES; i++) {
        uint32_t own = work->job->slices[1].phase + at + first_lane() + i;
        uint32_t group = groups[own % rate->values];

        lanes[i] =
            at + first_lane() + i < work->job->values
                ? rows[(size_t)(own / rate->values) * count + (group < count ? group : count - 1)]
                : 0;
    }
    return floats_from_lanes(lanes);
}

INLINE void act_order_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const struct qfs_rate *rate = &work->job->method.rates[1];
    uint32_t at = unit * RUN;
    uint32_t position = work->job->slices[1].phase + at;
    uint32_t count = rate->bytes / (uint32_t)sizeof(float);
    uint32_t column = position % rate->values;
    size_t row = (size_t)(position / rate->values) * count;
    const uint32_t *groups = (const uint32_t *)work_operand(work, 3) + column + first_lane();
    struct floats x = stream_integers(work, stream_load_any(work, at));

    if (__builtin_expect(column + RUN <= rate->values && at + RUN <= work->job->values, 1))
        emit(work, at,
             stream_apply_lanes(
                 x, floats_gather((const float *)work_operand(work, 1) + row, count, groups),
                 floats_gather((const float *)work_operand(work, 2) + row, count, groups)));
    else
        emit_until(work, at, work->job->values,
                   stream_apply_lanes(x, act_order_gather_ragged(work, 1, at),
                                      act_order_gather_ragged(work, 2, at)));
}
