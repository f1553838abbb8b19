/*
 * Shortcuts, as in shortcuts.h, for the formats where AVX2 would spend most of its time on
 * dividing, on rounding or on single scales. Each counts on what is true of nearly every block, and
 * hands any other block to the format's own function.
 */
#pragma once

#include "codec/kernel/isa/avx2_primitives.h"

#include "codec/kernel/formats.h"
#include "codec/kernel/isa/prefetch.h"

#define HAS_AVX2_SHORTCUTS

enum {
    BLOCK_RUNS = 8,
    HALF_EXPONENT = 0x7C00,
    E4M3_NAN = 0x7F,
    E4M3_SPAN = 4 * RUN,
    TURBO2_RUNS = TURBO2_USUAL / RUN,
    TURBO2_BATCH = VEC_LANES,
    /* More than the steps of an F32 by which two results can differ, if each was rounded twice. */
    TIE_MARGIN = 5,
};

/* Writes a block, unless it returns false. */
typedef bool quick_block_fn(const void *block, uint16_t *values, bool is_f16);
typedef void format_fn(const struct work *work, uint32_t unit, uint32_t part);

INLINE bool half_is_finite(uint16_t half)
{
    return (half & HALF_EXPONENT) != HALF_EXPONENT;
}

INLINE bool decode_blocks(const struct work *work, size_t block_bytes, quick_block_fn *quickly,
                          format_fn *decode)
{
    if (work->is_f32 || work->job->method.settings.has_second_scale)
        return false;
    for (uint32_t unit = 0; unit < work->job->units; unit++) {
        uint16_t *values = (uint16_t *)work->output + (size_t)unit * BLOCK_RUNS * RUN;

        prefetch_unit(work->input, unit, block_bytes);
        if (__builtin_expect(quickly(work->input + unit * block_bytes, values, work->is_f16), 1))
            continue;
        for (uint32_t run = 0; run < BLOCK_RUNS; run++)
            decode(work, unit, run);
    }
    return true;
}

/* `scale` times a row of factors: those of the even runs, and then those of the odd runs. */
INLINE vec q4_k_products(const struct q4_k_scales *scales, uint32_t row, float scale)
{
    uint64_t bytes = q4_k_factors(scales, row, false) | (uint64_t)q4_k_factors(scales, row, true)
                                                            << 32;
    __m256i places =
        _mm256_or_si256(_mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7), _mm256_set1_epi32(~0xFF));

    return vec_splat(scale) *
           _mm256_cvtepi32_ps(_mm256_shuffle_epi8(_mm256_set1_epi64x((int64_t)bytes), places));
}

/* Two palettes of the integers from 0 to 15, one for each 128 bits of the scale and offset. */
INLINE struct palette palette_pair(vec scale, vec offset, bool is_f16)
{
    vec first = _mm256_setr_ps(0, 1, 2, 3, 0, 1, 2, 3);
    __m256i planes[2];

    UNROLL
    for (size_t i = 0; i < 2; i++) {
        vec levels = first + vec_splat(i ? 8 : 0);

        planes[i] = byte_planes(round_numbers(levels * scale + offset,
                                              (levels + vec_splat(4)) * scale + offset, is_f16));
    }
    return (struct palette){_mm256_unpacklo_epi64(planes[0], planes[1]),
                            _mm256_unpackhi_epi64(planes[0], planes[1])};
}

/* The two runs that share their bytes take 128 bits each, so nothing moves between the halves. */
INLINE bool q4_k_quickly(const void *stored, uint16_t *values, bool is_f16)
{
    const struct q4_k_block *block = stored;

    if (!half_is_finite(block->scales.scale) || !half_is_finite(block->scales.minimum))
        return false;

    vec scales = q4_k_products(&block->scales, 0, half_to_float(block->scales.scale));
    vec offsets = q4_k_products(&block->scales, 1, -half_to_float(block->scales.minimum));

    struct palette palettes[BLOCK_RUNS / 2];

    UNROLL
    for (size_t pair = 0; pair < BLOCK_RUNS / 2; pair++) {
        __m256i own = _mm256_set1_epi32((int)pair);

        palettes[pair] = palette_pair(_mm256_permutevar_ps(scales, own),
                                      _mm256_permutevar_ps(offsets, own), is_f16);
    }
    UNROLL
    for (size_t pair = 0; pair < BLOCK_RUNS / 2; pair++) {
        uint16_t *run = values + 2 * pair * RUN;

        UNROLL
        for (size_t at = 0; at < RUN; at += 8) {
            struct codes c = codes_split_nibbles(block->nibbles[pair] + at / 16 * 16);

            _mm256_storeu2_m128i((void *)(run + RUN + at), (void *)(run + at),
                                 palette_look_up(palettes[pair], c.bytes, at % 16));
        }
    }
    return true;
}

/* 2^24 times four signed bytes of each 128 bits, `step` apart from byte `first` on. */
INLINE vec vec_from_top_bytes(__m256i bytes, uint32_t first, int step)
{
    __m256i places = _mm256_add_epi32(
        _mm256_setr_epi32(0, step, 2 * step, 3 * step, 0, step, 2 * step, 3 * step),
        _mm256_set1_epi32((int)first));

    return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(
        bytes, _mm256_or_si256(_mm256_slli_epi32(places, 24), _mm256_set1_epi32(0x808080))));
}

/* Outputs half a run of signed bytes, times 2^24 and `scale`. */
INLINE void q6_k_store(uint16_t *to, __m256i levels, uint32_t half, vec scale, bool is_f16)
{
    if (is_f16) {
        UNROLL
        for (uint32_t i = 0; i < 2; i++)
            _mm_storeu_si128(
                (void *)(to + (size_t)i * VEC_LANES),
                round_to_f16(vec_from_top_bytes(deal_quads(levels), 8 * half + 4 * i, 1) * scale));
    } else {
        _mm256_storeu_si256(
            (void *)to, round_to_bf16(vec_from_top_bytes(cross(levels), 8 * half, 2) * scale,
                                      vec_from_top_bytes(cross(levels), 8 * half + 1, 2) * scale));
    }
}

/* One shuffle widens a code and puts it in its place. Its scale makes up for the 2^24, exactly. */
INLINE bool q6_k_quickly(const void *stored, uint16_t *values, bool is_f16)
{
    const struct q6_k_block *block = stored;
    vec scales[2];

    if (!half_is_finite(block->scale))
        return false;
    UNROLL
    for (size_t i = 0; i < 2; i++)
        scales[i] = vec_splat(half_to_float(block->scale) * 0x1p-24F) *
                    vec_from_bytes(_mm_loadl_epi64((const void *)(block->factors + i * VEC_LANES)));
    UNROLL
    for (uint32_t run = 0; run < BLOCK_RUNS; run++) {
        __m256i levels = codes_minus(q6_k_codes(block, run), Q6_K_BIAS);

        UNROLL
        for (uint32_t half = 0; half < 2; half++) {
            size_t group = 2 * run + half;
            /* Left to itself, a compiler shuffles each out of a register, and a load is cheaper. */
            vec scale = vec_splat(((const volatile float *)scales)[group]);

            q6_k_store(values + group * RUN / 2, levels, half, scale, is_f16);
        }
    }
    return true;
}

/*
 * Outputs a run, and returns the magnitudes of its codes. The palette has the 16 smallest. A larger
 * one is one of those doubled some times, and doubling a bf16 is adding to its exponent.
 */
INLINE __m256i e4m3_store(uint16_t *run, struct palette palette, struct codes c)
{
    __m256i codes = cross(c.bytes);
    __m256i magnitudes = _mm256_and_si256(codes, _mm256_set1_epi8(0x7F));
    __m256i first_normal = _mm256_set1_epi64x(0x0F0E0D0C0B0A0908);
    __m256i index = _mm256_min_epu8(magnitudes, _mm256_shuffle_epi8(first_normal, magnitudes));
    __m256i rest = _mm256_sub_epi8(codes, index); /* the sign, and the doublings in bits 3-6 */

    UNROLL
    for (size_t half = 0; half < 2; half++) {
        __m256i words = half ? _mm256_unpackhi_epi8(rest, rest) : _mm256_unpacklo_epi8(rest, rest);
        __m256i added =
            _mm256_and_si256(_mm256_srai_epi16(words, 4), _mm256_set1_epi16(INT16_MIN | 0x0780));

        _mm256_storeu_si256((void *)(run + 16 * half),
                            _mm256_add_epi16(palette_look_up(palette, index, half), added));
    }
    return magnitudes;
}

/*
 * As e4m3_store(), for the other types: an f16 has too few exponents for doubling. Moved into an
 * F16, a code stands for its level over settings.factor, so `scale` has been multiplied by that.
 */
INLINE __m256i e4m3_multiply(const struct work *work, uint32_t at, float scale)
{
    const uint8_t *codes = work->input + at;
    struct floats x;

    UNROLL
    for (size_t half = 0; half < 2; half++) {
        __m256i words = _mm256_cvtepi8_epi16(load_128(codes + 16 * half));
        __m256i halves = _mm256_and_si256(_mm256_slli_epi16(words, 7), _mm256_set1_epi16(~0x4000));

        x.v[2 * half] = _mm256_cvtph_ps(_mm256_castsi256_si128(halves)) * vec_splat(scale);
        x.v[2 * half + 1] = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)) * vec_splat(scale);
    }
    if (work->is_f16)
        numbers_store_f16((uint16_t *)work->output + at, x);
    else
        floats_store_f32((float *)work->output + at, x);
    return _mm256_and_si256(codes_load(codes).bytes, _mm256_set1_epi8(0x7F));
}

/* Outputs a span from value `at` on, and returns false if a NaN has made that wrong. */
INLINE bool e4m3_span(const struct work *work, uint32_t at, struct palette palette, float scale)
{
    __m256i most = _mm256_setzero_si256();

    UNROLL
    for (uint32_t i = 0; i < E4M3_SPAN; i += RUN)
        most = _mm256_max_epu8(
            most, work->is_f32 || work->is_f16
                      ? e4m3_multiply(work, at + i, scale * work->job->method.settings.factor)
                      : e4m3_store((uint16_t *)work->output + at + i, palette,
                                   stream_load_bytes(work, at + i)));
    return !_mm256_movemask_epi8(_mm256_cmpeq_epi8(most, _mm256_set1_epi8(E4M3_NAN)));
}

/* FP8 whose groups are a multiple of 128 values: by blocks, by rows or by tensors. */
INLINE bool decode_e4m3(const struct work *work)
{
    const struct qfs_job *job = work->job;
    const float *scales = work_operand(work, 1);
    uint32_t size = job->method.rates[1].values;
    uint32_t end = size - job->slices[1].phase;
    uint8_t smallest[RUN] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    float levels[RUN];

    if (job->method.settings.minifloat.nan_code != E4M3_NAN ||
        (size | end | job->values) % E4M3_SPAN != 0)
        return false;

    struct floats converted = stream_minifloats(work, codes_load(smallest));

    memcpy(levels, &converted, sizeof levels);
    for (uint32_t at = 0; at < job->values; end += size) {
        float scale = *scales++;
        /* Doubling commutes with rounding only where no product overflows or is subnormal. */
        bool is_moderate = __builtin_fabsf(scale) > 0x1p-100F && __builtin_fabsf(scale) < 0x1p100F;
        struct palette palette = palette_of(work, levels, affine_whole(scale, NO_OFFSET));

        for (; at < end && at < job->values; at += E4M3_SPAN) {
            prefetch_unit(work->input, at / E4M3_SPAN, E4M3_SPAN);
            if (__builtin_expect(is_moderate && e4m3_span(work, at, palette, scale), 1))
                continue;
            for (uint32_t i = 0; i < E4M3_SPAN; i += MATRIX_UNIT)
                matrix_fp8_decode(work, (at + i) / MATRIX_UNIT, 0);
        }
    }
    return true;
}

/*
 * Outputs a group from its runs. `factor` is scale / divisor, where the format divides and then
 * multiplies. That gives another F32, but the same bf16 unless a tie lies between the two. So this
 * returns false if any value is near a tie, as in one group of fifty; and having no ties to break,
 * it rounds by adding.
 */
INLINE bool turbo2_finish(const struct floats *runs, float factor, uint16_t *values)
{
    __m256i past_tie = _mm256_set1_epi32(0x8000 + TIE_MARGIN);
    __m256i least = _mm256_set1_epi32(-1);

    UNROLL
    for (size_t i = 0; i < OWN_VECS; i += 2) {
        struct floats x[TURBO2_RUNS];

        /* Half of each run at a time, which is what fits the registers. */
        UNROLL
        for (size_t run = 0; run < TURBO2_RUNS; run++)
            x[run] = (struct floats){{runs[run].v[i], runs[run].v[i + 1]}};
        turbo2_join(x, TURBO2_RUNS);
        UNROLL
        for (size_t run = 0; run < TURBO2_RUNS; run++) {
            __m256i a =
                _mm256_add_epi32(_mm256_castps_si256(x[run].v[0] * vec_splat(factor)), past_tie);
            __m256i b =
                _mm256_add_epi32(_mm256_castps_si256(x[run].v[1] * vec_splat(factor)), past_tie);

            least = _mm256_min_epu16(least, _mm256_min_epu16(a, b));
            store_apart(values + run * RUN + i * VEC_LANES, upper_halves(a, b));
        }
    }

    /* Only the lower half of each lane counts. */
    __m256i near = _mm256_subs_epu16(_mm256_set1_epi32(2 * TIE_MARGIN), least);

    return _mm256_testz_si256(near, near);
}

/* Each step is done for all of a batch, so that a processor has other work while one waits. */
INLINE void turbo2_batch(const struct work *work, uint32_t first)
{
    const uint8_t *codes = work->input + (size_t)first * TURBO2_USUAL / 4;
    const uint8_t *scales = (const uint8_t *)work_operand(work, 1) + first * sizeof(uint16_t);
    vec factors = _mm256_cvtph_ps(load_128(scales)) / vec_splat(work->job->method.settings.divisor);
    struct floats runs[TURBO2_BATCH][TURBO2_RUNS];

    prefetch_unit(codes, 0, TURBO2_BATCH * TURBO2_USUAL / 4);
    for (size_t i = 0; i < TURBO2_BATCH; i++) {
        for (uint32_t run = 0; run < TURBO2_RUNS; run++)
            runs[i][run] = turbo2_run(codes + i * TURBO2_USUAL / 4, TURBO2_USUAL, run);
    }
    for (uint32_t i = 0; i < TURBO2_BATCH; i++) {
        uint16_t *values = (uint16_t *)work->output + (size_t)(first + i) * TURBO2_USUAL;
        bool is_done = half_is_finite(turbo2_scale(work, first + i)) &&
                       turbo2_finish(runs[i], factors[i], values);

        if (__builtin_expect(!is_done, 0))
            turbo2_decode(work, first + i, 0);
    }
}

/* Only for bf16: an f16 has eight times the ties, and too many groups would be handed back. */
INLINE bool decode_turbo2(const struct work *work)
{
    const struct qfs_job *job = work->job;

    if (work->is_f32 || work->is_f16 || job->method.unit_values != TURBO2_USUAL ||
        job->method.settings.transform_width != TURBO2_USUAL ||
        job->values % (TURBO2_BATCH * TURBO2_USUAL) != 0)
        return false;
    for (uint32_t first = 0; first < job->units; first += TURBO2_BATCH)
        turbo2_batch(work, first);
    return true;
}
