/*
 * What most checkpoint conventions come to, once codec/scheme/matrix.h has put their operands in
 * order. Operand 0 is a stream of codes; operands 1 and 2 have an F32 for each group of any size.
 *
 *   value = level * scale                    with no operand 2, or if that is a codebook
 *   value = (level - offset) * scale
 *   value = level * scale + offset           with settings.adds_offset
 */
#pragma once

#include "codec/kernel/format/stream.h"

enum {
    MATRIX_UNIT = 2 * RUN,
};

/* value = (level + before) * scale + after */
struct matrix_terms {
    float before, scale, after;
};

INLINE uint32_t matrix_group(const struct work *work, uint32_t value)
{
    uint32_t shift = work->job->method.settings.group_shift;

    return shift ? (work->job->slices[1].phase + value) >> shift : work_entry(work, 1, value);
}

/* Where the compiler can see that there are no offsets, it adds none. */
INLINE struct matrix_terms matrix_scale_of(const struct work *work, uint32_t group)
{
    return (struct matrix_terms){NO_OFFSET, ((const float *)work_operand(work, 1))[group],
                                 NO_OFFSET};
}

INLINE struct matrix_terms matrix_terms_of(const struct work *work, uint32_t group)
{
    struct matrix_terms terms = matrix_scale_of(work, group);

    if (work->job->method.rates[2].values) {
        float offset = ((const float *)work_operand(work, 2))[group];

        if (work->job->method.settings.adds_offset)
            terms.after = offset;
        else
            terms.before = -offset;
    }
    return terms;
}

/* A run with no whole group in each half, or at the end of the job: each lane has its own terms. */
INLINE void matrix_emit_ragged(const struct work *work, uint32_t at, struct floats levels)
{
    float lanes[OWN_LANES];

    memcpy(lanes, &levels, sizeof lanes);
    for (uint32_t i = 0, value = at + first_lane(); i < OWN_LANES && value < work->job->values;
         i++, value++) {
        struct matrix_terms terms = matrix_terms_of(work, matrix_group(work, value));

        lanes[i] = (lanes[i] + terms.before) * terms.scale + terms.after;
    }
    emit_until(work, at, work->job->values, floats_from_lanes(lanes));
}

#ifdef HAS_PALETTE
INLINE struct palette matrix_palette(const struct work *work, struct matrix_terms terms)
{
    float levels[16];

    for (uint32_t i = 0; i < 16; i++)
        levels[i] = work->job->method.settings.levels[i] + terms.before;
    return palette_make(levels, levels + 8, affine_whole(terms.scale, terms.after));
}

INLINE void matrix_emit_palettes(const struct work *work, uint32_t at, struct codes c,
                                 struct matrix_terms low, struct matrix_terms high, bool split)
{
    uint16_t *run = (uint16_t *)work->output + at;
    uint16_t upper[RUN];

    palette_store(run, matrix_palette(work, low), c);
    if (split) {
        palette_store(upper, matrix_palette(work, high), c);
        memcpy(run + RUN / 2, upper + RUN / 2, sizeof upper / 2);
    }
}
#endif

/*
 * Outputs a whole run, whose halves have the terms `low` and `high`. They differ only if `split`.
 */
INLINE void matrix_emit(const struct work *work, uint32_t at, struct codes c,
                        stream_levels_fn *levels_of, bool is_looked_up, struct matrix_terms low,
                        struct matrix_terms high, bool split)
{
#ifdef HAS_PALETTE
    if (is_looked_up && work->type == QFS_OUTPUT_BF16) {
        matrix_emit_palettes(work, at, c, low, high, split);
        return;
    }
#endif
    struct floats moved =
        floats_affine(levels_of(work, c), affine_halves(1, low.before, 1, high.before));

    emit(work, at,
         floats_affine(moved, affine_halves(low.scale, low.after, high.scale, high.after)));
}

INLINE void matrix_decode_run(const struct work *work, uint32_t at, struct codes c,
                              stream_levels_fn *levels_of, bool is_looked_up)
{
    uint32_t low = matrix_group(work, at);
    uint32_t high = matrix_group(work, at + RUN - 1);
    bool is_whole = at + RUN <= work->job->values;

    if (is_whole && low == high)
        matrix_emit(work, at, c, levels_of, is_looked_up, matrix_terms_of(work, low),
                    matrix_terms_of(work, low), false);
    else if (is_whole && matrix_group(work, at + RUN / 2 - 1) == low &&
             matrix_group(work, at + RUN / 2) == high)
        matrix_emit(work, at, c, levels_of, is_looked_up, matrix_terms_of(work, low),
                    matrix_terms_of(work, high), true);
    else
        matrix_emit_ragged(work, at, levels_of(work, c));
}

INLINE void matrix_emit_unit(const struct work *work, uint32_t start, stream_load_fn *load,
                             stream_levels_fn *levels_of, bool is_looked_up,
                             struct matrix_terms terms)
{
    UNROLL
    for (uint32_t i = 0; i < 2; i++)
        matrix_emit(work, start + i * RUN, load(work, start + i * RUN), levels_of, is_looked_up,
                    terms, terms, false);
}

INLINE void matrix_decode(const struct work *work, uint32_t unit, stream_load_fn *load,
                          stream_levels_fn *levels_of, bool is_looked_up)
{
    uint32_t start = unit * MATRIX_UNIT;
    uint32_t group = matrix_group(work, start);
    bool is_whole = start + MATRIX_UNIT <= work->job->values;
    bool has_offsets = work->job->method.rates[2].values;

    if (is_whole && matrix_group(work, start + MATRIX_UNIT - 1) == group) {
        struct matrix_terms terms = matrix_terms_of(work, group);

        if (is_looked_up || has_offsets)
            matrix_emit_unit(work, start, load, levels_of, is_looked_up, terms);
        else
            matrix_emit_unit(work, start, load, levels_of, false, matrix_scale_of(work, group));
        return;
    }
    /* MXFP6 and MXFP8: each run is a group. */
    if (is_whole && !is_looked_up && !has_offsets && work->job->method.settings.group_shift == 5) {
        UNROLL
        for (uint32_t i = 0; i < 2; i++)
            matrix_emit(work, start + i * RUN, load(work, start + i * RUN), levels_of, false,
                        matrix_scale_of(work, group + i), matrix_scale_of(work, group + i), false);
        return;
    }
    /* NVFP4: each half of a run is a group. */
    if (is_whole && is_looked_up && !has_offsets && work->job->method.settings.group_shift == 4 &&
        work->job->slices[1].phase == 0) {
        UNROLL
        for (uint32_t i = 0; i < 2; i++)
            matrix_emit(work, start + i * RUN, load(work, start + i * RUN), levels_of, true,
                        matrix_scale_of(work, group + 2 * i),
                        matrix_scale_of(work, group + 2 * i + 1), true);
        return;
    }
    for (uint32_t at = start; at < start + MATRIX_UNIT; at += RUN)
        matrix_decode_run(work, at, load(work, at), levels_of, is_looked_up);
}

INLINE void matrix_nibbles_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_nibbles, stream_looked_up, true);
}

INLINE void matrix_levels_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_small, stream_looked_up, true);
}

INLINE void matrix_bytes_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_bytes, stream_integers, false);
}

INLINE void matrix_integers_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_any, stream_integers, false);
}

INLINE void matrix_fp8_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_bytes, stream_fp8, false);
}

INLINE void matrix_fp6_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_sixes, stream_fp6, false);
}

INLINE void matrix_codebook_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_bytes, stream_codebook, false);
}
