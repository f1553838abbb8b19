/* The kernels for AVX-512 F, BW and VL. Its own bf16 conversion flushes subnormals: not used. */
#include "codec/kernel/isa/x86_codes.h"

#define HAS_PALETTE
#define HAS_SMALL_GATHER
#define HAS_WIDEN

enum {
    VEC_LANES = 16,
    SMALL_GATHER_MAX = 256,
};

typedef __m512 vec;

struct floats {
    vec v[2];
};

/* Value i is word 2i + 1. */
struct palette {
    __m512i words;
};

INLINE vec vec_splat(float value)
{
    return _mm512_set1_ps(value);
}

INLINE vec vec_from_bytes(__m128i bytes)
{
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(bytes));
}

INLINE struct floats floats_from_codes(struct codes c, int bias)
{
    __m256i levels = codes_minus(c, bias);

    return (struct floats){{vec_from_bytes(_mm256_castsi256_si128(levels)),
                            vec_from_bytes(_mm256_extracti128_si256(levels, 1))}};
}

/* A compiler's own widening would leave the words in two half-width registers. */
INLINE void codes_widen(struct codes c, uint16_t *words)
{
    _mm512_storeu_si512(words, _mm512_cvtepu8_epi16(c.bytes));
}

INLINE struct floats floats_load_f16(const uint8_t *bytes)
{
    return (struct floats){
        {_mm512_cvtph_ps(codes_load(bytes).bytes), _mm512_cvtph_ps(codes_load(bytes + 32).bytes)}};
}

/*
 * a + b in each lane, but a - b in those of `minus`. Multiplying by 1 or -1 is exact, so the fused
 * operation rounds just as they do.
 */
INLINE vec vec_butterfly(vec a, vec b, __mmask16 minus)
{
    return _mm512_fmadd_ps(b, _mm512_mask_blend_ps(minus, vec_splat(1), vec_splat(-1)), a);
}

INLINE vec vec_from_quads(const struct quad *const quads[4])
{
    vec x[4];

    UNROLL
    for (size_t i = 0; i < 4; i++)
        x[i] = _mm512_broadcast_f32x4(_mm_loadu_ps(quads[i]->v));
    return vec_butterfly(vec_butterfly(x[0], x[1], 0xF0F0), vec_butterfly(x[2], x[3], 0xF0F0),
                         0xFF00);
}

INLINE struct floats floats_transform(const struct quad *const quads[8])
{
    vec a = vec_from_quads(quads);
    vec b = vec_from_quads(quads + 4);

    return (struct floats){{a + b, a - b}};
}

/* Leaves each bf16 in the upper half of its lane. */
INLINE __m512i round_in_place(vec x)
{
    __m512i bits = _mm512_castps_si512(x);
    __mmask16 odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
    __m512i bias =
        _mm512_mask_blend_epi32(odd, _mm512_set1_epi32(0x7FFF), _mm512_set1_epi32(0x8000));

    return _mm512_mask_add_epi32(_mm512_set1_epi32(BF16_NAN << 16),
                                 _mm512_cmp_ps_mask(x, x, _CMP_ORD_Q), bits, bias);
}

INLINE void floats_store_bf16(uint16_t *run, struct floats x)
{
    static const uint16_t upper_halves[RUN] = {1,  3,  5,  7,  9,  11, 13, 15, 17, 19, 21,
                                               23, 25, 27, 29, 31, 33, 35, 37, 39, 41, 43,
                                               45, 47, 49, 51, 53, 55, 57, 59, 61, 63};

    _mm512_storeu_si512(run, _mm512_permutex2var_epi16(round_in_place(x.v[0]),
                                                       _mm512_loadu_si512(upper_halves),
                                                       round_in_place(x.v[1])));
}

INLINE vec vec_with_one_nan(vec x)
{
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(x, x, _CMP_ORD_Q),
                                vec_splat(float_from_bits(F32_NAN)), x);
}

INLINE __m256i round_to_f16(vec x)
{
    return _mm512_cvtps_ph(vec_with_one_nan(x), _MM_FROUND_TO_NEAREST_INT);
}

INLINE void floats_store_f16(uint16_t *run, struct floats x)
{
    UNROLL
    for (size_t i = 0; i < 2; i++)
        _mm256_storeu_si256((void *)(run + i * VEC_LANES), round_to_f16(x.v[i]));
}

INLINE void floats_store_f32(float *run, struct floats x)
{
    UNROLL
    for (size_t i = 0; i < 2; i++)
        _mm512_storeu_ps(run + i * VEC_LANES, vec_with_one_nan(x.v[i]));
}

INLINE vec vec_halves(const float pair[2], bool split)
{
    return split ? _mm512_mask_blend_ps(0xFF00, vec_splat(pair[0]), vec_splat(pair[1]))
                 : vec_splat(pair[0]);
}

INLINE vec vec_from_levels(const float *low, const float *high)
{
    __m512i lower = _mm512_castsi256_si512(_mm256_loadu_si256((const void *)low));

    return _mm512_castsi512_ps(
        _mm512_inserti64x4(lower, _mm256_loadu_si256((const void *)high), 1));
}

INLINE struct floats floats_from_levels(const float *low, const float *high, struct codes c)
{
    vec levels = vec_from_levels(low, high);

    return (struct floats){
        {_mm512_permutexvar_ps(_mm512_cvtepi8_epi32(_mm256_castsi256_si128(c.bytes)), levels),
         _mm512_permutexvar_ps(_mm512_cvtepi8_epi32(_mm256_extracti128_si256(c.bytes, 1)),
                               levels)}};
}

INLINE struct palette palette_make(const float *low, const float *high, struct affine affine,
                                   bool is_f16)
{
    vec values = vec_from_levels(low, high) * vec_halves(affine.scale, affine.split) +
                 vec_halves(affine.offset, affine.split);

    return (struct palette){is_f16
                                ? _mm512_slli_epi32(_mm512_cvtepu16_epi32(round_to_f16(values)), 16)
                                : round_in_place(values)};
}

INLINE void palette_store(uint16_t *run, struct palette palette, struct codes c)
{
    __m256i words = _mm256_or_si256(_mm256_add_epi8(c.bytes, c.bytes), _mm256_set1_epi8(1));

    _mm512_storeu_si512(run, _mm512_permutexvar_epi16(_mm512_cvtepu8_epi16(words), palette.words));
}

INLINE vec look_up_32(const float *table, __m512i indexes)
{
    return _mm512_permutex2var_ps(_mm512_loadu_ps(table), indexes,
                                  _mm512_loadu_ps(table + VEC_LANES));
}

INLINE vec pick_by_bit(vec clear, vec set, __m512i indexes, int bit)
{
    return _mm512_mask_blend_ps(_mm512_test_epi32_mask(indexes, _mm512_set1_epi32(bit)), clear,
                                set);
}

INLINE vec look_up_128(const float *table, __m512i indexes)
{
    return pick_by_bit(
        pick_by_bit(look_up_32(table, indexes), look_up_32(table + 32, indexes), indexes, 32),
        pick_by_bit(look_up_32(table + 64, indexes), look_up_32(table + 96, indexes), indexes, 32),
        indexes, 64);
}

INLINE struct floats small_gather(const float *table, uint32_t count, const uint32_t *indexes)
{
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 2; i++) {
        __m512i own = _mm512_min_epu32(_mm512_loadu_si512(indexes + i * VEC_LANES),
                                       _mm512_set1_epi32((int)count - 1));

        x.v[i] = count <= 32 ? look_up_32(table, own) : look_up_128(table, own);
        if (count > 128)
            x.v[i] = pick_by_bit(x.v[i], look_up_128(table + 128, own), own, 128);
    }
    return x;
}

INLINE void codes_to_indexes(struct codes c, uint32_t *indexes)
{
    __m128i halves[2] = {_mm256_castsi256_si128(c.bytes), _mm256_extracti128_si256(c.bytes, 1)};

    UNROLL
    for (size_t i = 0; i < 2; i++)
        _mm512_storeu_si512(
            indexes + i * VEC_LANES,
            _mm512_and_si512(_mm512_cvtepi8_epi32(halves[i]), _mm512_set1_epi32(0xFF)));
}

#define KERNEL_TABLE qfs_kernels_avx512
#include "codec/kernel/isa/instantiate.h"
