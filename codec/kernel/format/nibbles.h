/*
 * The shape that INT4, NF4 and FP4 share: operand 0 is a flat stream of 4-bit codes, operand 1 has
 * an entry per group of any size, and value = settings.levels[code] * the group's scale.
 */
#pragma once

#include "codec/kernel/run.h"

enum {
    NIBBLES_UNIT = 2 * RUN,
};

/* The scale of a group of the job; `value` is any value in that group. */
typedef float nibbles_scale_fn(const struct work *work, uint32_t group, uint32_t value);

INLINE const uint8_t *nibbles_at(const struct work *work, uint32_t value)
{
    return (const uint8_t *)work_operand(work, 0) + value / 2;
}

/* A run that crosses groups, or the end of the job: every lane has a scale of its own. */
INLINE void nibbles_decode_ragged(const struct work *work, uint32_t at, bool high_first,
                                  nibbles_scale_fn *scale_of)
{
    uint32_t group_size = work->job->method.rates[1].values;
    uint32_t end = work->job->values;
    uint32_t value = at + first_lane();
    uint32_t group = work_entry(work, 1, value);
    uint32_t group_end = (group + 1) * group_size - work->job->slices[1].phase;
    float scale = value < end ? scale_of(work, group, value) : 0;
    struct codes c = codes_paired_nibbles(nibbles_at(work, at), high_first);
    uint8_t codes[OWN_LANES];
    float lanes[OWN_LANES];

    memcpy(codes, &c, sizeof codes);
    for (uint32_t i = 0; i < OWN_LANES; i++, value++) {
        if (value == group_end && value < end) {
            scale = scale_of(work, ++group, value);
            group_end += group_size;
        }
        lanes[i] = work->job->method.settings.levels[codes[i]] * scale;
    }
    emit_until(work, at, end, floats_from_lanes(lanes));
}

/* Decodes `runs` runs that lie in one group, under one table. */
INLINE void nibbles_decode_even(const struct work *work, uint32_t at, uint32_t runs, uint32_t group,
                                bool high_first, nibbles_scale_fn *scale_of)
{
    struct table table =
        table_make(work, work->job->method.settings.levels, scale_of(work, group, at));

    UNROLL
    for (uint32_t i = 0; i < runs; i++, at += RUN) {
#ifdef HAS_PALETTE
        if (!work->is_f32) {
            palette_store_nibbles((uint16_t *)work->output + at, table.palette,
                                  nibbles_at(work, at), high_first);
            continue;
        }
#endif
        emit_lookup(work, at, codes_paired_nibbles(nibbles_at(work, at), high_first), table);
    }
}

INLINE void nibbles_decode(const struct work *work, uint32_t unit, bool high_first,
                           nibbles_scale_fn *scale_of)
{
    uint32_t start = unit * NIBBLES_UNIT;

    if (work->span == NIBBLES_UNIT) {
        nibbles_decode_even(work, start, 2, work_group(work, start), high_first, scale_of);
        return;
    }
    for (uint32_t at = start; at < start + NIBBLES_UNIT; at += RUN) {
        uint32_t group = work->span ? work_group(work, at) : work_entry(work, 1, at);
        uint32_t group_end =
            (group + 1) * work->job->method.rates[1].values - work->job->slices[1].phase;

        if (work->span == RUN || (at + RUN <= group_end && at + RUN <= work->job->values))
            nibbles_decode_even(work, at, 1, group, high_first, scale_of);
        else
            nibbles_decode_ragged(work, at, high_first, scale_of);
    }
}
