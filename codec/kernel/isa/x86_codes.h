/* Codes on x86: a run is one 256-bit register, with AVX2 and AVX-512 alike. */
#pragma once

#include "codec/kernel/isa/whole_run.h"

#include <immintrin.h>

#define HAS_UNPACK

struct codes {
    __m256i bytes;
};

INLINE float half_to_float(uint16_t half)
{
    return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(half)));
}

INLINE __m128i load_128(const uint8_t *bytes)
{
    return _mm_loadu_si128((const void *)bytes);
}

INLINE struct codes codes_load(const uint8_t *bytes)
{
    return (struct codes){_mm256_loadu_si256((const void *)bytes)};
}

INLINE struct codes codes_field(struct codes c, uint32_t from, uint32_t bits, uint32_t to)
{
    __m256i moved = from >= to ? _mm256_srli_epi16(c.bytes, (int)(from - to))
                               : _mm256_slli_epi16(c.bytes, (int)(to - from));
    __m256i mask = _mm256_set1_epi8((char)(((1U << bits) - 1) << to));

    return (struct codes){_mm256_and_si256(moved, mask)};
}

INLINE struct codes codes_or(struct codes a, struct codes b)
{
    return (struct codes){_mm256_or_si256(a.bytes, b.bytes)};
}

INLINE struct codes codes_split_nibbles(const uint8_t *bytes)
{
    __m256i twice = _mm256_broadcastsi128_si256(load_128(bytes));
    __m256i shifted = _mm256_srlv_epi64(twice, _mm256_setr_epi64x(0, 0, 4, 4));

    return codes_field((struct codes){shifted}, 0, 4, 0);
}

/* Each 16-bit word holds a byte, whose nibbles become two lanes. */
INLINE struct codes spread_words(__m256i words, bool high_first)
{
    __m256i spread = high_first
                         ? _mm256_or_si256(_mm256_srli_epi16(words, 4), _mm256_slli_epi16(words, 8))
                         : _mm256_or_si256(words, _mm256_slli_epi16(words, 4));

    return codes_field((struct codes){spread}, 0, 4, 0);
}

INLINE struct codes spread_nibbles(__m128i bytes, bool high_first)
{
    return spread_words(_mm256_cvtepu8_epi16(bytes), high_first);
}

INLINE struct codes codes_paired_nibbles(const uint8_t *bytes, bool high_first)
{
    return spread_nibbles(load_128(bytes), high_first);
}

INLINE struct codes codes_from_words(const uint32_t *words)
{
    return spread_nibbles(
        _mm_setr_epi32((int)words[0], (int)words[1], (int)words[2], (int)words[3]), false);
}

INLINE struct codes codes_from_octets(const uint64_t *octets)
{
    return (struct codes){_mm256_setr_epi64x((int64_t)octets[0], (int64_t)octets[1],
                                             (int64_t)octets[2], (int64_t)octets[3])};
}

INLINE struct codes codes_from_pairs(const uint8_t *bytes)
{
    __m256i spread = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)load_u64(bytes)));

    spread = _mm256_or_si256(spread, _mm256_slli_epi32(spread, 12));
    return codes_field((struct codes){_mm256_or_si256(spread, _mm256_slli_epi32(spread, 6))}, 0, 2,
                       0);
}

/* For a code that starts at a bit: its two bytes, and the factor that moves it to the upper one. */
#define UNPACK_BYTES(bit) ((bit) / 8 * 0x0101 + 0x0100)
#define UNPACK_FACTOR(bit) (256 >> (bit) % 8)

/* Of every other code in sixteen, from the one at bit `at`. */
#define UNPACK_EACH(of, bits, at)                                                    \
    {                                                                                \
        of(at), of((at) + 2 * (bits)), of((at) + 4 * (bits)), of((at) + 6 * (bits)), \
            of((at) + 8 * (bits)), of((at) + 10 * (bits)), of((at) + 12 * (bits)),   \
            of((at) + 14 * (bits))                                                   \
    }
#define UNPACK_HALF(bits, at)                                                     \
    {                                                                             \
        UNPACK_EACH(UNPACK_BYTES, bits, at), UNPACK_EACH(UNPACK_FACTOR, bits, at) \
    }
#define UNPACK(bits) [bits] = {UNPACK_HALF(bits, 0), UNPACK_HALF(bits, bits)}

CONSTANT struct unpacking {
    uint16_t bytes[8], factors[8];
} unpackings[][2] = {UNPACK(1), UNPACK(2), UNPACK(3), UNPACK(4),
                     UNPACK(5), UNPACK(6), UNPACK(7), UNPACK(8)};

INLINE __m256i unpack_half(__m256i stream, const struct unpacking *how)
{
    __m256i bytes = _mm256_broadcastsi128_si256(load_128((const uint8_t *)how->bytes));
    __m256i factors = _mm256_broadcastsi128_si256(load_128((const uint8_t *)how->factors));

    return _mm256_mullo_epi16(_mm256_shuffle_epi8(stream, bytes), factors);
}

INLINE struct codes codes_unpack(const uint8_t *bytes, uint32_t bits)
{
    __m256i stream = _mm256_inserti128_si256(_mm256_castsi128_si256(load_128(bytes)),
                                             load_128(bytes + (size_t)2 * bits), 1);
    __m256i even = _mm256_srli_epi16(unpack_half(stream, &unpackings[bits][0]), 8);
    __m256i odd =
        _mm256_and_si256(unpack_half(stream, &unpackings[bits][1]), _mm256_set1_epi16(-256));

    return codes_field((struct codes){_mm256_or_si256(even, odd)}, 0, bits, 0);
}

INLINE struct codes codes_map(struct codes c, const int8_t *table)
{
    __m256i twice = _mm256_broadcastsi128_si256(load_128((const uint8_t *)table));

    return (struct codes){_mm256_shuffle_epi8(twice, c.bytes)};
}

/* Bytes cannot be multiplied, so each takes its turn as the upper half of a word. */
INLINE struct codes codes_ternary(struct codes c, uint8_t multiplier)
{
    __m256i even = _mm256_slli_epi16(c.bytes, 8);
    __m256i odd = _mm256_and_si256(c.bytes, _mm256_set1_epi16(-256));
    __m256i by = _mm256_set1_epi16(multiplier);

    even = _mm256_mulhi_epu16(_mm256_mullo_epi16(even, by), _mm256_set1_epi16(3));
    odd = _mm256_mulhi_epu16(_mm256_mullo_epi16(odd, by), _mm256_set1_epi16(3));
    return (struct codes){_mm256_or_si256(even, _mm256_slli_epi16(odd, 8))};
}

INLINE struct codes codes_from_bits(const uint8_t *bytes)
{
    const int64_t each = 0x0101010101010101;
    __m256i word = _mm256_set1_epi32((int)load_u32(bytes));
    __m256i own_byte = _mm256_shuffle_epi8(word, _mm256_setr_epi64x(0, each, 2 * each, 3 * each));
    __m256i own_bit = _mm256_and_si256(own_byte, _mm256_set1_epi64x((int64_t)0x8040201008040201));

    return (struct codes){_mm256_min_epu8(own_bit, _mm256_set1_epi8(1))};
}

INLINE __m256i codes_minus(struct codes c, int bias)
{
    return _mm256_sub_epi8(c.bytes, _mm256_set1_epi8((char)bias));
}
