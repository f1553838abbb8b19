/*
 * What most checkpoint conventions come to, once codec/scheme/matrix.h has put their operands in
 * order. Operand 0 is a stream of codes; operands 1 and 2 have an F32 for each group of any size.
 *
 *   value = level * scale                    with no operand 2, or if that is a codebook
 *   value = (level - offset) * scale         with settings.subtracted_mask
 *   value = level * scale + offset           with settings.added_mask
 */
#pragma once

#include "codec/kernel/format/stream.h"

enum {
    MATRIX_UNIT = 2 * RUN,
};

/* What the compiler may take for granted. */
enum {
    MATRIX_LOOKED_UP = 1, /* levels are settings.levels */
    MATRIX_NO_OFFSETS = 2,
};

/* value = (level + before) * scale + after */
struct matrix_terms {
    float before, scale, after;
};

/* With a branch here, compilers would leave every constant of a kernel inside its loop. */
INLINE struct matrix_terms matrix_terms_of(const struct work *work, unsigned traits, uint32_t group)
{
    const struct qfs_settings *settings = &work->job->method.settings;
    const uint32_t *offsets =
        (const uint32_t *)work_operand(work, work->job->method.rates[2].values ? 2 : 1);
    uint32_t sign = float_bits(NO_OFFSET);
    struct matrix_terms terms = {NO_OFFSET, ((const float *)work_operand(work, 1))[group],
                                 NO_OFFSET};

    if (!(traits & MATRIX_NO_OFFSETS)) {
        terms.before = float_from_bits((offsets[group] & settings->subtracted_mask) ^ sign);
        terms.after = float_from_bits(((offsets[group] ^ sign) & settings->added_mask) ^ sign);
    }
    return terms;
}

INLINE struct floats matrix_apply(struct floats levels, struct matrix_terms low,
                                  struct matrix_terms high)
{
    return floats_affine(floats_affine(levels, affine_halves(1, low.before, 1, high.before)),
                         affine_halves(low.scale, low.after, high.scale, high.after));
}

/* A run of a job with no span. Where it crosses groups, each lane has terms of its own. */
INLINE void matrix_emit_uneven(const struct work *work, uint32_t at, struct floats levels,
                               unsigned traits)
{
    uint32_t size = work->job->method.rates[1].values;
    uint32_t value = at + first_lane();
    uint32_t group = work_entry(work, 1, value);
    uint32_t group_end = (group + 1) * size - work->job->slices[1].phase;
    float lanes[OWN_LANES];

    if (value >= work->job->values)
        return;

    struct matrix_terms terms = matrix_terms_of(work, traits, group);

    if (value + OWN_LANES <= group_end) {
        emit_until(work, at, work->job->values, matrix_apply(levels, terms, terms));
        return;
    }
    memcpy(lanes, &levels, sizeof lanes);
    for (uint32_t i = 0; i < OWN_LANES && value < work->job->values; i++, value++) {
        if (value == group_end) {
            terms = matrix_terms_of(work, traits, ++group);
            group_end += size;
        }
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
    return palette_make(levels, levels + 8, affine_whole(terms.scale, terms.after), work->is_f16);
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
                        stream_levels_fn *levels_of, unsigned traits, struct matrix_terms low,
                        struct matrix_terms high, bool split)
{
#ifdef HAS_PALETTE
    if ((traits & MATRIX_LOOKED_UP) && !work->is_f32) {
        matrix_emit_palettes(work, at, c, low, high, split);
        return;
    }
#endif
    emit(work, at, matrix_apply(levels_of(work, c), low, high));
}

INLINE void matrix_decode(const struct work *work, uint32_t unit, stream_load_fn *load,
                          stream_levels_fn *levels_of, unsigned traits)
{
    uint32_t start = unit * MATRIX_UNIT;
    bool split = work->span < RUN;

    if (!work->span) {
        for (uint32_t at = start; at < start + MATRIX_UNIT; at += RUN)
            matrix_emit_uneven(work, at, levels_of(work, load(work, at)), traits);
        return;
    }
    UNROLL
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t group = work_group(work, start) + i * RUN / work->span;

        matrix_emit(work, start + i * RUN, load(work, start + i * RUN), levels_of, traits,
                    matrix_terms_of(work, traits, group),
                    matrix_terms_of(work, traits, group + split), split);
    }
}

INLINE void matrix_nibbles_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_nibbles, stream_looked_up, MATRIX_LOOKED_UP);
}

INLINE void matrix_scaled_nibbles_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_nibbles, stream_looked_up,
                  MATRIX_LOOKED_UP | MATRIX_NO_OFFSETS);
}

INLINE void matrix_levels_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_small, stream_looked_up, MATRIX_LOOKED_UP);
}

INLINE void matrix_bytes_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_bytes, stream_integers, 0);
}

INLINE void matrix_integers_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_any, stream_integers, 0);
}

INLINE void matrix_fp8_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_bytes, stream_minifloats, MATRIX_NO_OFFSETS);
}

INLINE void matrix_floats_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_any, stream_minifloats, 0);
}

INLINE void matrix_codebook_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    matrix_decode(work, unit, stream_load_bytes, stream_codebook, MATRIX_NO_OFFSETS);
}
