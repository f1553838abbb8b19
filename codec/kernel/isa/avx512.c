/* The kernels for AVX-512 F, BW and VL. Its own bf16 conversion flushes subnormals: not used. */
#include "codec/kernel/isa/x86_codes.h"

#define HAS_PALETTE

enum {
    VEC_LANES = 16,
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

INLINE struct floats floats_load_f16(const uint8_t *bytes)
{
    return (struct floats){
        {_mm512_cvtph_ps(codes_load(bytes).bytes), _mm512_cvtph_ps(codes_load(bytes + 32).bytes)}};
}

/* One stage: each lane adds its partner, and the lanes in `upper` subtract themselves from it. */
INLINE vec vec_butterfly(vec x, vec partner, __mmask16 upper)
{
    /* Multiplying by 1 or -1 is exact, so the fused operation rounds just as a sum does. */
    return _mm512_fmadd_ps(x, _mm512_mask_blend_ps(upper, vec_splat(1), vec_splat(-1)), partner);
}

INLINE vec vec_transform(const uint8_t *bytes, const float *levels, __mmask16 valid)
{
    __m512i shifts = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    __m512i fields = _mm512_srlv_epi32(_mm512_set1_epi32((int)load_u32(bytes)), shifts);
    /* The four levels repeat, so the two further bits that index them do not matter. */
    vec x =
        _mm512_maskz_permutexvar_ps(valid, fields, _mm512_broadcast_f32x4(_mm_loadu_ps(levels)));

    x = vec_butterfly(x, _mm512_shuffle_ps(x, x, 0xB1), 0xAAAA);
    x = vec_butterfly(x, _mm512_shuffle_ps(x, x, 0x4E), 0xCCCC);
    x = vec_butterfly(x, _mm512_shuffle_f32x4(x, x, 0xB1), 0xF0F0);
    return vec_butterfly(x, _mm512_shuffle_f32x4(x, x, 0x4E), 0xFF00);
}

INLINE struct floats floats_transform(const uint8_t *bytes, const float *levels, uint32_t valid)
{
    uint32_t mask = valid < RUN ? (1U << valid) - 1 : ~0U;
    vec a = vec_transform(bytes, levels, (__mmask16)mask);
    vec b = vec_transform(bytes + 4, levels, (__mmask16)(mask >> 16));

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

INLINE vec vec_halves(const float pair[2], bool split)
{
    return split ? _mm512_mask_blend_ps(0xFF00, vec_splat(pair[0]), vec_splat(pair[1]))
                 : vec_splat(pair[0]);
}

INLINE struct palette palette_make(const float *low, const float *high, struct affine affine)
{
    __m512i lower = _mm512_castsi256_si512(_mm256_loadu_si256((const void *)low));
    vec levels =
        _mm512_castsi512_ps(_mm512_inserti64x4(lower, _mm256_loadu_si256((const void *)high), 1));

    return (struct palette){round_in_place(levels * vec_halves(affine.scale, affine.split) +
                                           vec_halves(affine.offset, affine.split))};
}

INLINE void palette_store(uint16_t *run, struct palette palette, struct codes c)
{
    __m256i words = _mm256_or_si256(_mm256_add_epi8(c.bytes, c.bytes), _mm256_set1_epi8(1));

    _mm512_storeu_si512(run, _mm512_permutexvar_epi16(_mm512_cvtepu8_epi16(words), palette.words));
}

#define KERNEL_TABLE qfs_kernels_avx512
#include "codec/kernel/isa/instantiate.h"
