/*
 * Quicker ways through some common jobs, which share rounded levels among more values than one unit
 * has. Only a CPU can, since it runs a job's units in turn. Each gives the bits that the format's
 * own function does, and returns false, with nothing written, for a job that it does not suit.
 */
#pragma once

#include "codec/kernel/formats.h"
#include "codec/kernel/isa/prefetch.h"

#ifdef HAS_PALETTE
enum {
    LONG_SPAN = 4 * RUN,
    EXPONENT_SHIFT = 23,
    EXPONENTS_MAX = 64,
};

INLINE void store_run(const struct work *work, uint32_t at, struct palette palette, bool is_nibbles)
{
    uint16_t *run = (uint16_t *)work->output + at;

    if (is_nibbles)
        palette_store_nibbles(run, palette, nibbles_at(work, at), false);
    else
        palette_store(run, palette, stream_load_small(work, at));
}

INLINE struct palette palette_at(const struct work *work, uint32_t at, unsigned traits)
{
    return matrix_palette(work, matrix_terms_of(work, traits, work_group(work, at)));
}

/* In place of a palette, a span's 16 values are output on the side, and looked up as they are. */
INLINE void decode_long_groups_f32(const struct work *work, bool is_nibbles, unsigned traits)
{
    stream_load_fn *load = is_nibbles ? stream_load_nibbles : stream_load_small;
    float levels[RUN];

    for (uint32_t i = 0; i < RUN; i++)
        levels[i] = work->job->method.settings.levels[i % 16];
    for (uint32_t at = 0; at < work->job->values; at += LONG_SPAN) {
        struct matrix_terms terms = matrix_terms_of(work, traits, work_group(work, at));
        struct work aside = *work;
        float values[RUN];

        aside.output = values;
        emit(&aside, 0, matrix_apply(floats_from_lanes(levels), terms, terms));
        __builtin_prefetch(nibbles_at(work, at) + PREFETCH_DISTANCE);
        UNROLL
        for (uint32_t i = 0; i < LONG_SPAN; i += RUN)
            floats_to_lanes((float *)work->output + at + i,
                            floats_look_up(values, 16, load(work, at + i)));
    }
}

/* A matrix whose groups are a multiple of 128 values, as GPTQ's and AWQ's mostly are. */
INLINE bool decode_long_groups(const struct work *work, bool is_nibbles, unsigned traits)
{
    const struct qfs_job *job = work->job;

    if (((1U << job->group_shift) | job->values | job->slices[1].phase) % LONG_SPAN != 0)
        return false;
    if (work->is_f32) {
        decode_long_groups_f32(work, is_nibbles, traits);
        return true;
    }

    struct palette next = palette_at(work, 0, traits);

    for (uint32_t at = 0; at < job->values; at += LONG_SPAN) {
        struct palette palette = next;

        /* A palette is a long chain of steps, so it is begun a span before it is needed. */
        next = palette_at(work, at + LONG_SPAN < job->values ? at + LONG_SPAN : at, traits);
        __builtin_prefetch(nibbles_at(work, at) + PREFETCH_DISTANCE);
        UNROLL
        for (uint32_t i = 0; i < LONG_SPAN; i += RUN)
            store_run(work, at + i, palette, is_nibbles);
    }
    return true;
}

/* MXFP4: a scale for each run, and all are powers of two, of which a job has only a few. */
INLINE bool decode_powers_of_two(const struct work *work)
{
    const struct qfs_job *job = work->job;
    const uint32_t *scales = work_operand(work, 1);
    const uint32_t others = ~(0xFFU << EXPONENT_SHIFT);
    uint32_t runs = job->values / RUN;
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    uint32_t any = 0;
    struct palette palettes[EXPONENTS_MAX];

    if (work->is_f32 || job_span(job) != RUN || runs == 0 || (scales[0] & others))
        return false;
    for (uint32_t i = 0; i < runs; i++) {
        least = scales[i] < least ? scales[i] : least;
        most = scales[i] > most ? scales[i] : most;
        any |= scales[i];
    }
    least >>= EXPONENT_SHIFT;
    most >>= EXPONENT_SHIFT;
    if ((any & others) || most - least >= EXPONENTS_MAX)
        return false;
    for (uint32_t exponent = least; exponent <= most; exponent++)
        palettes[exponent - least] = matrix_palette(
            work, (struct matrix_terms){NO_OFFSET, float_from_bits(exponent << EXPONENT_SHIFT),
                                        NO_OFFSET});
    for (uint32_t i = 0; i < runs; i += 2) {
        __builtin_prefetch(nibbles_at(work, i * RUN) + PREFETCH_DISTANCE);
        UNROLL
        for (uint32_t run = i; run < i + 2; run++)
            store_run(work, run * RUN, palettes[(scales[run] >> EXPONENT_SHIFT) - least], true);
    }
    return true;
}
#endif

/* Unlike a kernel's loops, a shortcut is compiled for each type. */
#define SHORTCUT(name, expression)                                                \
    INLINE bool name##_as(struct work work)                                       \
    {                                                                             \
        return expression;                                                        \
    }                                                                             \
    static bool name(const struct qfs_job *given, const void *restrict input,     \
                     void *restrict output)                                       \
    {                                                                             \
        const struct qfs_job job = *given;                                        \
        if (job.output == QFS_OUTPUT_F32)                                         \
            return name##_as((struct work){&job, input, output, .is_f32 = true}); \
        if (job.output == QFS_OUTPUT_F16)                                         \
            return name##_as((struct work){&job, input, output, .is_f16 = true}); \
        return name##_as((struct work){&job, input, output});                     \
    }

#ifdef HAS_PALETTE
SHORTCUT(try_nibbles, decode_long_groups(&work, true, 0))
SHORTCUT(try_scaled_nibbles,
         decode_long_groups(&work, true, MATRIX_NO_OFFSETS) || decode_powers_of_two(&work))
SHORTCUT(try_levels, decode_long_groups(&work, false, 0))
#endif
#ifdef HAS_AVX2_SHORTCUTS
SHORTCUT(try_act_order, decode_shuffled_rows(&work))
SHORTCUT(try_q4_k, decode_blocks(&work, sizeof(struct q4_k_block), q4_k_quickly, q4_k_decode))
SHORTCUT(try_q6_k, decode_blocks(&work, sizeof(struct q6_k_block), q6_k_quickly, q6_k_decode))
SHORTCUT(try_e4m3, decode_e4m3(&work))
SHORTCUT(try_turbo2, decode_turbo2(&work))
#endif

/* Returns whether it has decoded the job. */
static bool take_shortcut(const struct qfs_job *job, const void *input, void *output)
{
    switch (job->method.kernel) {
#ifdef HAS_PALETTE
    case QFS_KERNEL_MATRIX_NIBBLES:
        return try_nibbles(job, input, output);
    case QFS_KERNEL_MATRIX_SCALED_NIBBLES:
        return try_scaled_nibbles(job, input, output);
    case QFS_KERNEL_MATRIX_LEVELS:
        return try_levels(job, input, output);
#endif
#ifdef HAS_AVX2_SHORTCUTS
    case QFS_KERNEL_ACT_ORDER:
        return try_act_order(job, input, output);
    case QFS_KERNEL_Q4_K:
        return try_q4_k(job, input, output);
    case QFS_KERNEL_Q6_K:
        return try_q6_k(job, input, output);
    case QFS_KERNEL_MATRIX_FP8:
        return try_e4m3(job, input, output);
    case QFS_KERNEL_TURBO2:
        return try_turbo2(job, input, output);
#endif
    default:
        return false;
    }
}
