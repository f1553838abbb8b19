/* The primitives for AVX2 with FMA and F16C. */
#pragma once

#include "codec/kernel/isa/x86_codes.h"

#define HAS_PALETTE
#define HAS_LINEAR_STORE
#define HAS_SMALL_GATHER
#define HAS_NIBBLE_STORE

enum {
    VEC_LANES = 8,
    SMALL_GATHER_MAX = 256,
    /* Past this, a step for every 8 entries costs more than a load for every lane. */
    PERMUTED_GATHER_MAX = 32,
};

typedef __m256 vec;

struct floats {
    vec v[4];
};

/* The low and the high bytes of 16 values, each repeated in both halves of its register. */
struct palette {
    __m256i low, high;
};

INLINE vec vec_splat(float value)
{
    return _mm256_set1_ps(value);
}

INLINE vec vec_from_bytes(__m128i bytes)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes));
}

INLINE struct floats floats_from_codes(struct codes c, int bias)
{
    __m256i levels = codes_minus(c, bias);
    __m128i low = _mm256_castsi256_si128(levels);
    __m128i high = _mm256_extracti128_si256(levels, 1);

    return (struct floats){{vec_from_bytes(low), vec_from_bytes(_mm_unpackhi_epi64(low, low)),
                            vec_from_bytes(high), vec_from_bytes(_mm_unpackhi_epi64(high, high))}};
}

INLINE struct floats floats_load_f16(const uint8_t *bytes)
{
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 4; i++)
        x.v[i] = _mm256_cvtph_ps(load_128(bytes + 16 * i));
    return x;
}

/* Multiplying by 1 or -1 is exact, so the fused operation rounds just as a + b and a - b do. */
INLINE vec vec_from_quads(const struct quad *a, const struct quad *b)
{
    return _mm256_fmadd_ps(_mm256_broadcast_ps((const void *)b),
                           _mm256_setr_ps(1, 1, 1, 1, -1, -1, -1, -1),
                           _mm256_broadcast_ps((const void *)a));
}

INLINE struct floats floats_transform(const struct quad *const quads[8])
{
    vec x[4];

    UNROLL
    for (size_t i = 0; i < 4; i++)
        x[i] = vec_from_quads(quads[2 * i], quads[2 * i + 1]);

    vec a = x[0] + x[1];
    vec b = x[0] - x[1];
    vec c = x[2] + x[3];
    vec d = x[2] - x[3];

    return (struct floats){{a + c, b + d, a - c, b - d}};
}

/* The upper 16 bits of each value, interleaved as a0 b0 a1 b1. */
INLINE __m256i upper_halves(__m256i a, __m256i b)
{
    return _mm256_blend_epi16(_mm256_bsrli_epi128(a, 2), b, 0xAA);
}

/*
 * Rounds 16 values, none of them NaN, in the order of upper_halves(). Taking one from the dropped
 * half where the kept half is even leaves its top bit set just where the value rounds up.
 */
INLINE __m256i round_to_bf16(vec a, vec b)
{
    __m256i a_bits = _mm256_castps_si256(a);
    __m256i b_bits = _mm256_castps_si256(b);
    __m256i kept = upper_halves(a_bits, b_bits);
    __m256i dropped = _mm256_blend_epi16(a_bits, _mm256_slli_epi32(b_bits, 16), 0xAA);
    __m256i is_even = _mm256_andnot_si256(kept, _mm256_set1_epi16(1));
    __m256i is_up = _mm256_cmpgt_epi16(_mm256_setzero_si256(), _mm256_subs_epu16(dropped, is_even));

    return _mm256_sub_epi16(kept, is_up);
}

INLINE __m128i round_to_f16(vec x)
{
    return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}

/* As round_to_bf16(), to either type. */
INLINE __m256i round_numbers(vec a, vec b, bool is_f16)
{
    if (!is_f16)
        return round_to_bf16(a, b);

    __m128i first = round_to_f16(a);
    __m128i second = round_to_f16(b);

    return _mm256_setr_m128i(_mm_unpacklo_epi16(first, second), _mm_unpackhi_epi16(first, second));
}

INLINE vec vec_with_one_nan(vec x)
{
    return _mm256_blendv_ps(x, vec_splat(float_from_bits(F32_NAN)),
                            _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
}

INLINE void pair_unify_nans(vec *a, vec *b)
{
    if (__builtin_expect(_mm256_movemask_ps(_mm256_cmp_ps(*a, *b, _CMP_UNORD_Q)), 0)) {
        *a = vec_with_one_nan(*a);
        *b = vec_with_one_nan(*b);
    }
}

/* As round_to_bf16(), for any values. */
INLINE __m256i round_interleaved(vec a, vec b)
{
    pair_unify_nans(&a, &b);
    return round_to_bf16(a, b);
}

/* Writes 16 interleaved words as a0 to a7, then b0 to b7. */
INLINE void store_apart(uint16_t *to, __m256i words)
{
    __m256i apart = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));

    _mm256_storeu_si256((void *)to,
                        _mm256_permute4x64_epi64(_mm256_shuffle_epi8(words, apart), 0xD8));
}

INLINE void floats_store_bf16(uint16_t *run, struct floats x)
{
    UNROLL
    for (size_t i = 0; i < 4; i += 2)
        store_apart(run + 8 * i, round_interleaved(x.v[i], x.v[i + 1]));
}

INLINE struct floats floats_with_one_nan(struct floats x)
{
    vec is_nan = _mm256_or_ps(_mm256_cmp_ps(x.v[0], x.v[1], _CMP_UNORD_Q),
                              _mm256_cmp_ps(x.v[2], x.v[3], _CMP_UNORD_Q));

    if (__builtin_expect(_mm256_movemask_ps(is_nan), 0)) {
        UNROLL
        for (size_t i = 0; i < 4; i++)
            x.v[i] = vec_with_one_nan(x.v[i]);
    }
    return x;
}

/* None of them is a NaN but F32_NAN. */
INLINE void numbers_store_f16(uint16_t *run, struct floats x)
{
    UNROLL
    for (size_t i = 0; i < 4; i++)
        _mm_storeu_si128((void *)(run + i * VEC_LANES), round_to_f16(x.v[i]));
}

INLINE void floats_store_f16(uint16_t *run, struct floats x)
{
    numbers_store_f16(run, floats_with_one_nan(x));
}

INLINE void floats_store_f32(float *run, struct floats x)
{
    x = floats_with_one_nan(x);
    UNROLL
    for (size_t i = 0; i < 4; i++)
        _mm256_storeu_ps(run + i * VEC_LANES, x.v[i]);
}

INLINE vec vec_affine(vec levels, struct affine affine, size_t half)
{
    return levels * vec_splat(affine.scale[half]) + vec_splat(affine.offset[half]);
}

/* Even codes go to one vector and odd codes to another, so that rounding restores their order. */
INLINE void linear_store(uint16_t *run, struct codes c, int bias, struct affine affine)
{
    __m256i bytes = codes_minus(c, bias);

    UNROLL
    for (size_t half = 0; half < 2; half++) {
        __m256i words = _mm256_cvtepi8_epi16(half ? _mm256_extracti128_si256(bytes, 1)
                                                  : _mm256_castsi256_si128(bytes));
        vec even = _mm256_cvtepi32_ps(_mm256_madd_epi16(words, _mm256_set1_epi32(1)));
        vec odd = _mm256_cvtepi32_ps(_mm256_srai_epi32(words, 16));

        _mm256_storeu_si256(
            (void *)(run + 16 * half),
            round_interleaved(vec_affine(even, affine, half), vec_affine(odd, affine, half)));
    }
}

/* In each 128 bits: the low bytes of a0 to a3 and of b0 to b3, and then their high bytes. */
INLINE __m256i byte_planes(__m256i interleaved)
{
    __m256i by_byte = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 2, 6, 10, 14, 1, 5, 9, 13, 3, 7, 11, 15));

    return _mm256_shuffle_epi8(interleaved, by_byte);
}

INLINE struct palette palette_of_bf16(vec low, vec high)
{
    __m256i planes = byte_planes(round_to_bf16(low, high));
    __m256i swapped = _mm256_permute2x128_si256(planes, planes, 1);
    __m256i first = _mm256_blend_epi32(planes, swapped, 0xF0);
    __m256i second = _mm256_blend_epi32(swapped, planes, 0xF0);

    return (struct palette){_mm256_unpacklo_epi32(first, second),
                            _mm256_unpackhi_epi32(first, second)};
}

INLINE struct palette palette_of_f16(vec low, vec high)
{
    __m128i by_byte = _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
    __m128i first = _mm_shuffle_epi8(round_to_f16(low), by_byte);
    __m128i second = _mm_shuffle_epi8(round_to_f16(high), by_byte);

    return (struct palette){_mm256_broadcastsi128_si256(_mm_unpacklo_epi64(first, second)),
                            _mm256_broadcastsi128_si256(_mm_unpackhi_epi64(first, second))};
}

INLINE struct palette palette_make(const float *low, const float *high, struct affine affine,
                                   bool is_f16)
{
    vec a = vec_affine(_mm256_loadu_ps(low), affine, 0);
    vec b = vec_affine(_mm256_loadu_ps(high), affine, 1);

    pair_unify_nans(&a, &b);
    return __builtin_expect(is_f16, 0) ? palette_of_f16(a, b) : palette_of_bf16(a, b);
}

/* Unpacking works within 128-bit halves, so what it is given has lanes 0-7, 16-23, 8-15, 24-31. */
INLINE __m256i cross(__m256i bytes)
{
    return _mm256_permute4x64_epi64(bytes, 0xD8);
}

/* The values for the first or the second eight indexes of each 128 bits. */
INLINE __m256i palette_look_up(struct palette palette, __m256i index, bool second)
{
    __m256i low = _mm256_shuffle_epi8(palette.low, index);
    __m256i high = _mm256_shuffle_epi8(palette.high, index);

    return second ? _mm256_unpackhi_epi8(low, high) : _mm256_unpacklo_epi8(low, high);
}

INLINE void palette_store_crossed(uint16_t *run, struct palette palette, __m256i index)
{
    _mm256_storeu_si256((void *)run, palette_look_up(palette, index, false));
    _mm256_storeu_si256((void *)(run + 16), palette_look_up(palette, index, true));
}

INLINE void palette_store(uint16_t *run, struct palette palette, struct codes c)
{
    palette_store_crossed(run, palette, cross(c.bytes));
}

/* One shuffle widens the bytes and puts them in their places, with no move between halves. */
INLINE void palette_store_nibbles(uint16_t *run, struct palette palette, const uint8_t *bytes,
                                  bool high_first)
{
    __m256i places =
        _mm256_or_si256(_mm256_setr_epi16(0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15),
                        _mm256_set1_epi16(INT16_MIN));
    __m256i words = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_128(bytes)), places);

    palette_store_crossed(run, palette, spread_words(words, high_first).bytes);
}

/* Transposes the 4 by 4 words in each 128 bits. */
INLINE void words_transpose(__m256i words[4])
{
    __m256i low01 = _mm256_unpacklo_epi32(words[0], words[1]);
    __m256i high01 = _mm256_unpackhi_epi32(words[0], words[1]);
    __m256i low23 = _mm256_unpacklo_epi32(words[2], words[3]);
    __m256i high23 = _mm256_unpackhi_epi32(words[2], words[3]);

    words[0] = _mm256_unpacklo_epi64(low01, low23);
    words[1] = _mm256_unpackhi_epi64(low01, low23);
    words[2] = _mm256_unpacklo_epi64(high01, high23);
    words[3] = _mm256_unpackhi_epi64(high01, high23);
}

/* Shuffles work within 128-bit halves. This gives each half its four of every eight lanes. */
INLINE __m256i deal_quads(__m256i bytes)
{
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
}

/* Looks up each byte of the levels apart. Levels stay the same, so they are cut up once a job. */
INLINE struct floats floats_from_levels(const float *low, const float *high, struct codes c)
{
    __m256i by_byte = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    __m256i index = deal_quads(c.bytes);
    __m256i planes[4];
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 4; i++) {
        __m128i four = _mm_castps_si128(_mm_loadu_ps((i < 2 ? low : high) + i % 2 * 4));

        planes[i] = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(four), by_byte);
    }
    words_transpose(planes);
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        __m256i lower = palette_look_up((struct palette){planes[0], planes[1]}, index, i);
        __m256i upper = palette_look_up((struct palette){planes[2], planes[3]}, index, i);

        x.v[2 * i] = _mm256_castsi256_ps(_mm256_unpacklo_epi16(lower, upper));
        x.v[2 * i + 1] = _mm256_castsi256_ps(_mm256_unpackhi_epi16(lower, upper));
    }
    return x;
}

/* Each step looks into 8 entries, for the lanes whose index is not below them. */
INLINE struct floats gather_by_permuting(const float *table, uint32_t count, __m256i own[4])
{
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 4; i++)
        x.v[i] = _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), own[i]);
    for (uint32_t from = VEC_LANES; from < count; from += VEC_LANES) {
        UNROLL
        for (size_t i = 0; i < 4; i++) {
            own[i] = _mm256_sub_epi32(own[i], _mm256_set1_epi32(VEC_LANES));
            x.v[i] =
                _mm256_blendv_ps(_mm256_permutevar8x32_ps(_mm256_loadu_ps(table + from), own[i]),
                                 x.v[i], _mm256_castsi256_ps(own[i]));
        }
    }
    return x;
}

/* A broadcast is only a load, and blends are cheap, so this beats the gather instruction. */
INLINE vec vec_load_pair(const float *table, size_t even, size_t odd)
{
    return _mm256_blend_ps(_mm256_broadcast_ss(table + even), _mm256_broadcast_ss(table + odd),
                           0xAA);
}

/* Lanes 2i and 2i + 1 are those of pair i. */
INLINE vec vec_join_pairs(const vec pairs[4])
{
    return _mm256_blend_ps(_mm256_blend_ps(pairs[0], pairs[1], 0xCC),
                           _mm256_blend_ps(pairs[2], pairs[3], 0xCC), 0xF0);
}

INLINE vec vec_gather_by_loading(const float *table, __m256i indexes)
{
    uint64_t at[4]; /* two indexes each, which halves the moves out of the vector */
    vec pairs[4];

    memcpy(at, &indexes, sizeof at);
    UNROLL
    for (size_t i = 0; i < 4; i++)
        pairs[i] = vec_load_pair(table, (uint32_t)at[i], at[i] >> 32);
    return vec_join_pairs(pairs);
}

INLINE struct floats small_gather(const float *table, uint32_t count, const uint32_t *indexes)
{
    __m256i own[4];
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 4; i++)
        own[i] = _mm256_min_epu32(_mm256_loadu_si256((const void *)(indexes + i * VEC_LANES)),
                                  _mm256_set1_epi32((int)count - 1));
    if (count <= PERMUTED_GATHER_MAX)
        return gather_by_permuting(table, count, own);
    UNROLL
    for (size_t i = 0; i < 4; i++)
        x.v[i] = vec_gather_by_loading(table, own[i]);
    return x;
}

INLINE void codes_to_indexes(struct codes c, uint32_t *indexes)
{
    uint8_t bytes[RUN];

    memcpy(bytes, &c, sizeof bytes);
    UNROLL
    for (size_t at = 0; at < RUN; at += VEC_LANES)
        _mm256_storeu_si256((void *)(indexes + at),
                            _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)load_u64(bytes + at))));
}
