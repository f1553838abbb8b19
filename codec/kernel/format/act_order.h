/*
 * A matrix of integer codes whose columns are shared out among groups in any order. Operands 1 and
 * 2 have, for each row, an F32 for each group. Operand 3 has each column's group, as an I32.
 *
 *   value = (level - offset[group]) * scale[group]
 */
#pragma once

#include "codec/kernel/format/stream.h"

INLINE struct floats act_order_gather(const struct work *work, int operand, uint32_t at)
{
    const struct qfs_rate *rate = &work->job->method.rates[operand];
    const float *rows = (const float *)work_operand(work, operand);
    const uint32_t *groups = (const uint32_t *)work_operand(work, 3);
    uint32_t count = rate->bytes / (uint32_t)sizeof(float);
    uint32_t position = work->job->slices[operand].phase + at;
    uint32_t row = position / rate->values;
    uint32_t column = position % rate->values;
    float lanes[OWN_LANES];

    if (__builtin_expect(column + RUN <= rate->values, 1))
        return floats_gather(rows + (size_t)row * count, count, groups + column + first_lane());
    for (uint32_t i = 0; i < OWN_LANES; i++) {
        uint32_t own = position + first_lane() + i;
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
    uint32_t at = unit * RUN;
    struct floats x = stream_integers(work, work->job->method.settings.code_bits == 4
                                                ? stream_load_nibbles(work, at)
                                                : stream_load_any(work, at));
    struct floats scales = act_order_gather(work, 1, at);
    struct floats offsets = act_order_gather(work, 2, at);

    UNROLL
    for (uint32_t i = 0; i < OWN_VECS; i++)
        x.v[i] = (x.v[i] - offsets.v[i]) * scales.v[i];
    emit_until(work, at, work->job->values, x);
}
