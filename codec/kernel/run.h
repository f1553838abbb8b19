/*
 * What formats are written in: a job's operands, and ways to turn a run of codes into output. This
 * layer is written once over the primitives of isa/isa.h, which must be included first.
 */
#pragma once

#include "codec/kernel/isa/isa.h"
#include "codec/kernel/job.h"

enum {
    OWN_VECS = OWN_LANES / VEC_LANES,
    OWN_OCTETS = OWN_LANES / 8,
};

/* Adding negative zero changes no value, not even a zero's sign, so compilers drop the sum. */
#define NO_OFFSET (-0.0F)

struct work {
    const struct qfs_job *job;
    const uint8_t *input;
    void *output;
    /* Loops are compiled for each width. The two types of 16 bits differ only where they round. */
    bool is_f32, is_f16;
    bool is_scaled; /* by settings.second_scale */
    uint32_t span;  /* see job_span() */
};

INLINE struct work work_of(const struct qfs_job *job, const void *input, void *output, bool is_f32,
                           bool is_scaled, uint32_t span)
{
    struct work work = {job,    (const uint8_t *)input,        output,
                        is_f32, job->output == QFS_OUTPUT_F16, is_scaled,
                        span};

    return work;
}

/* `block_values` is from the kernel's row in list.h: only stored types can have a second scale. */
INLINE bool job_is_scaled(const struct qfs_job *job, uint32_t block_values)
{
    return block_values && job->method.settings.has_second_scale;
}

/* Of a row in list.h: whether it decodes groups of any size, two runs at a time. */
#define HAS_SPANS(unit_values, block_values) ((unit_values) == 2 * RUN && (block_values) == 0)

/*
 * For such kernels: 16, 32 or 64 if every unit is whole, and made of spans so long that lie in one
 * group each. Otherwise 0.
 */
INLINE uint32_t job_span(const struct qfs_job *job)
{
    uint32_t shift = job->group_shift;

    if (shift < 4 || (job->values | job->slices[1].phase) % (2 * RUN) != 0)
        return 0;
    return shift < 6 ? 1U << shift : 2 * RUN;
}

/* The group of a value, where the job has a span. */
INLINE uint32_t work_group(const struct work *work, uint32_t value)
{
    return (work->job->slices[1].phase + value) >> work->job->group_shift;
}

/* Which eight lanes of a run, from 0 to 3, are this thread's i-th. */
INLINE uint32_t own_octet(uint32_t i)
{
    return first_lane() / 8 + i;
}

/* Operand 0 starts the input, so block formats need no look-up. */
INLINE const void *work_operand(const struct work *work, int operand)
{
    return work->input + (operand ? work->job->slices[operand].at : 0);
}

/* The entry of an operand's slice that covers a value of the job. */
INLINE uint32_t work_entry(const struct work *work, int operand, uint32_t value)
{
    return (work->job->slices[operand].phase + value) / work->job->method.rates[operand].values;
}

INLINE struct affine affine_halves(float scale0, float offset0, float scale1, float offset1)
{
    struct affine affine = {{scale0, scale1}, {offset0, offset1}, true};

    return affine;
}

INLINE struct affine affine_whole(float scale, float offset)
{
    struct affine affine = {{scale, scale}, {offset, offset}, false};

    return affine;
}

INLINE struct floats floats_affine(struct floats x, struct affine affine)
{
    for (uint32_t i = 0; i < OWN_VECS; i++) {
        bool upper = first_lane() + i * VEC_LANES >= RUN / 2;

        x.v[i] = x.v[i] * vec_splat(upper ? affine.scale[1] : affine.scale[0]) +
                 vec_splat(upper ? affine.offset[1] : affine.offset[0]);
    }
    return x;
}

/* Gathers this thread's OWN_LANES values. */
INLINE struct floats floats_from_lanes(const float *lanes)
{
    struct floats x;

    UNROLL
    for (uint32_t i = 0; i < OWN_VECS; i++) {
        vec one;

        memcpy(&one, lanes + (size_t)i * VEC_LANES, sizeof one);
        x.v[i] = one;
    }
    return x;
}

INLINE void floats_to_lanes(float *lanes, struct floats x)
{
    UNROLL
    for (uint32_t i = 0; i < OWN_VECS; i++) {
        vec one = x.v[i];

        memcpy(lanes + (size_t)i * VEC_LANES, &one, sizeof one);
    }
}

/* levels[code], of 8 levels or 16. */
INLINE struct floats floats_look_up(const float *levels, uint32_t count, struct codes c)
{
#ifdef HAS_PALETTE
    return floats_from_levels(levels, levels + count - 8, c);
#else
    uint8_t codes[OWN_LANES];
    float lanes[OWN_LANES];

    memcpy(codes, &c, sizeof codes);
    for (uint32_t i = 0; i < OWN_LANES; i++)
        lanes[i] = levels[codes[i]];
    return floats_from_lanes(lanes);
#endif
}

/* Converts this thread's OWN_LANES values. */
INLINE struct floats floats_from_halves(const uint16_t *halves)
{
    float lanes[OWN_LANES];

    if ((int)OWN_LANES == RUN)
        return floats_load_f16((const uint8_t *)halves);
    for (uint32_t i = 0; i < OWN_LANES; i++)
        lanes[i] = half_to_float(halves[i]);
    return floats_from_lanes(lanes);
}

/* table[index], for this thread's OWN_LANES indexes. One that is out of range takes the last. */
INLINE struct floats floats_gather(const float *table, uint32_t count, const uint32_t *indexes)
{
    float lanes[OWN_LANES];

#ifdef HAS_SMALL_GATHER
    if (count <= SMALL_GATHER_MAX)
        return small_gather(table, count, indexes);
#endif
    for (uint32_t i = 0; i < OWN_LANES; i++)
        lanes[i] = table[indexes[i] < count ? indexes[i] : count - 1];
    return floats_from_lanes(lanes);
}

INLINE struct affine work_second_scale(const struct work *work)
{
    return affine_whole(work->job->method.settings.second_scale, NO_OFFSET);
}

INLINE struct floats floats_finish(const struct work *work, struct floats x)
{
    return work->is_scaled ? floats_affine(x, work_second_scale(work)) : x;
}

/* Stores one value at a time, as far as `end`, for a run that is cut short. */
INLINE void emit_lanes(const struct work *work, uint32_t at, uint32_t end, struct floats x)
{
    float lanes[OWN_LANES];

    floats_to_lanes(lanes, floats_finish(work, x));
    at += first_lane();
    for (uint32_t i = 0; i < OWN_LANES; i++) {
        if (at + i >= end)
            break;
        if (work->is_f32)
            ((uint32_t *)work->output)[at + i] = float_to_f32(lanes[i]);
        else
            ((uint16_t *)work->output)[at + i] =
                work->is_f16 ? float_to_f16(lanes[i]) : float_to_bf16(lanes[i]);
    }
}

INLINE void floats_store_rounded(uint16_t *run, struct floats x, bool is_f16)
{
    if (__builtin_expect(is_f16, 0))
        floats_store_f16(run, x);
    else
        floats_store_bf16(run, x);
}

/* Outputs values `at` to `at` + 31 of the job. */
INLINE void emit(const struct work *work, uint32_t at, struct floats x)
{
    x = floats_finish(work, x);
    if (work->is_f32)
        floats_store_f32((float *)work->output + at, x);
    else
        floats_store_rounded((uint16_t *)work->output + at, x, work->is_f16);
}

/* As emit(), but writes nothing from value `end` on. */
INLINE void emit_until(const struct work *work, uint32_t at, uint32_t end, struct floats x)
{
    if (__builtin_expect(at + RUN <= end, 1))
        emit(work, at, x);
    else
        emit_lanes(work, at, end, x);
}

#ifdef HAS_PALETTE
CONSTANT float integers_from_minus_8[24] = {-8, -7, -6, -5, -4, -3, -2, -1, 0,  1,  2,  3,
                                            4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15};
CONSTANT uint8_t upper_half_plus_8[RUN] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                           8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8};

#ifndef HAS_NIBBLE_STORE
INLINE void palette_store_nibbles(uint16_t *run, struct palette palette, const uint8_t *bytes,
                                  bool high_first)
{
    palette_store(run, palette, codes_paired_nibbles(bytes, high_first));
}
#endif

/* If the affine is split, the palette has the first 8 levels for each half of the run. */
INLINE struct palette palette_of(const struct work *work, const float *levels, struct affine affine)
{
    return palette_make(levels, affine.split ? levels : levels + 8, affine, work->is_f16);
}

INLINE struct palette palette_scaled(const struct work *work, const float *levels,
                                     struct affine affine)
{
    float values[16];

    for (uint32_t i = 0; i < 8; i++) {
        values[i] = levels[i] * affine.scale[0] + affine.offset[0];
        values[8 + i] = levels[affine.split ? i : 8 + i] * affine.scale[1] + affine.offset[1];
    }
    return palette_of(work, values, work_second_scale(work));
}
#endif

/* Levels under an affine: 16, or 8 if it is split. Runs that share them should share the table. */
struct table {
    const float *levels;
    struct affine affine;
#ifdef HAS_PALETTE
    struct palette palette;
#endif
};

INLINE struct table table_affine(const struct work *work, const float *levels, struct affine affine)
{
    struct table table;

    table.levels = levels;
    table.affine = affine;
#ifdef HAS_PALETTE
    table.palette = palette_of(work, levels, affine);
#endif
    return table;
}

INLINE struct table table_make(const struct work *work, const float *levels, float scale)
{
    return table_affine(work, levels, affine_whole(scale, NO_OFFSET));
}

INLINE struct table table_halves(const struct work *work, const float *levels, float scale0,
                                 float scale1)
{
    return table_affine(work, levels, affine_halves(scale0, NO_OFFSET, scale1, NO_OFFSET));
}

/* Outputs levels[code] * scale + offset. */
INLINE void emit_lookup(const struct work *work, uint32_t at, struct codes c, struct table table)
{
#ifdef HAS_PALETTE
    if (!work->is_f32) {
        palette_store((uint16_t *)work->output + at,
                      work->is_scaled ? palette_scaled(work, table.levels, table.affine)
                                      : table.palette,
                      table.affine.split ? codes_or(c, codes_load(upper_half_plus_8)) : c);
        return;
    }
#endif
    emit(work, at,
         floats_affine(floats_look_up(table.levels, table.affine.split ? 8 : 16, c), table.affine));
}

/*
 * Outputs (code - bias) * scale + offset, for codes of `bits` bits. When the run can hold no more
 * than 16 different values, it is cheaper to round those once and look them up.
 */
INLINE void emit_linear(const struct work *work, uint32_t at, struct codes c, uint32_t bits,
                        int bias, struct affine affine)
{
#ifdef HAS_PALETTE
    if (!work->is_f32 && bits + affine.split <= 4) {
        emit_lookup(work, at, c, table_affine(work, integers_from_minus_8 + 8 - bias, affine));
        return;
    }
#endif
#ifdef HAS_LINEAR_STORE
    if (!work->is_f32 && !work->is_f16 && !work->is_scaled) {
        linear_store((uint16_t *)work->output + at, c, bias, affine);
        return;
    }
#endif
    (void)bits;
    emit(work, at, floats_affine(floats_from_codes(c, bias), affine));
}
