/*
 * The primitives in plain C, eight lanes (an *octet*) to a 64-bit word. Scalar CPU code and GPU
 * threads both use them. The includer defines OWN_LANES, first_lane(), half_to_float(), and the
 * unaligned accesses load_u32(), load_u64() and store_words().
 */
#pragma once

#include "codec/kernel/isa/isa.h"

#define EACH_BYTE 0x0101010101010101ULL
#define EVEN_BYTES 0x00FF00FF00FF00FFULL

enum {
    VEC_LANES = 1,
    OCTETS = OWN_LANES / 8,
};

typedef float vec;

struct floats {
    vec v[OWN_LANES];
};

struct codes {
    uint64_t octet[OCTETS];
};

INLINE vec vec_splat(float value)
{
    return value;
}

/* The lane of the run at which this thread's i-th octet starts. */
INLINE uint32_t octet_lane(uint32_t i)
{
    return first_lane() + 8 * i;
}

INLINE struct codes codes_load(const uint8_t *bytes)
{
    struct codes c;

    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++)
        c.octet[i] = load_u64(bytes + octet_lane(i));
    return c;
}

INLINE struct codes codes_split_nibbles(const uint8_t *bytes)
{
    struct codes c;

    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++) {
        uint32_t lane = octet_lane(i);

        c.octet[i] = load_u64(bytes + lane % 16) >> (lane / 16 * 4) & 15 * EACH_BYTE;
    }
    return c;
}

INLINE uint64_t spread_nibbles(uint64_t word, bool high_first)
{
    word = (word | word << 16) & 0x0000FFFF0000FFFFULL;
    word = (word | word << 8) & EVEN_BYTES;
    return (high_first ? word >> 4 | word << 8 : word | word << 4) & 15 * EACH_BYTE;
}

INLINE struct codes codes_paired_nibbles(const uint8_t *bytes, bool high_first)
{
    struct codes c;

    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++)
        c.octet[i] = spread_nibbles(load_u32(bytes + octet_lane(i) / 2), high_first);
    return c;
}

INLINE struct codes codes_from_words(const uint32_t *words)
{
    struct codes c;

    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++)
        c.octet[i] = spread_nibbles(words[i], false);
    return c;
}

INLINE struct codes codes_from_octets(const uint64_t *octets)
{
    struct codes c;

    memcpy(&c, octets, sizeof c);
    return c;
}

INLINE struct codes codes_from_pairs(const uint8_t *bytes)
{
    struct codes c;

    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++) {
        const uint8_t *own = bytes + octet_lane(i) / 4;
        uint64_t spread = own[0] | (uint64_t)own[1] << 32;

        spread |= spread << 12;
        c.octet[i] = (spread | spread << 6) & 3 * EACH_BYTE;
    }
    return c;
}

INLINE struct codes codes_map(struct codes c, const int8_t *table)
{
    uint8_t lanes[OWN_LANES];

    memcpy(lanes, &c, sizeof lanes);
    for (uint32_t i = 0; i < OWN_LANES; i++)
        lanes[i] = (uint8_t)table[lanes[i]];
    memcpy(&c, lanes, sizeof c);
    return c;
}

INLINE struct codes codes_ternary(struct codes c, uint8_t multiplier)
{
    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++) {
        uint64_t even = (c.octet[i] & EVEN_BYTES) * multiplier & EVEN_BYTES;
        uint64_t odd = (c.octet[i] >> 8 & EVEN_BYTES) * multiplier & EVEN_BYTES;

        c.octet[i] = (even * 3 >> 8 & EVEN_BYTES) | (odd * 3 & ~EVEN_BYTES);
    }
    return c;
}

INLINE struct codes codes_from_bits(const uint8_t *bytes)
{
    struct codes c;

    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++) {
        /* Byte k keeps only bit k; adding 127 carries any such bit to the top of its byte. */
        uint64_t own_bit = bytes[octet_lane(i) / 8] * EACH_BYTE & 0x8040201008040201ULL;

        c.octet[i] = (own_bit + 127 * EACH_BYTE) >> 7 & EACH_BYTE;
    }
    return c;
}

INLINE struct codes codes_field(struct codes c, uint32_t from, uint32_t bits, uint32_t to)
{
    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++)
        c.octet[i] = (c.octet[i] >> from & ((1U << bits) - 1) * EACH_BYTE) << to;
    return c;
}

INLINE struct codes codes_or(struct codes a, struct codes b)
{
    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++)
        a.octet[i] |= b.octet[i];
    return a;
}

INLINE struct floats floats_from_codes(struct codes c, int bias)
{
    struct floats x;
    int8_t lanes[OWN_LANES];

    memcpy(lanes, &c, sizeof lanes);
    for (uint32_t i = 0; i < OWN_LANES; i++)
        x.v[i] = (float)(lanes[i] - bias);
    return x;
}

INLINE struct floats floats_load_f16(const uint8_t *bytes)
{
    struct floats x;

    UNROLL
    for (uint32_t i = 0; i < OWN_LANES; i += 4) {
        uint64_t halves = load_u64(bytes + (size_t)2 * (first_lane() + i));

        UNROLL
        for (uint32_t k = 0; k < 4; k++)
            x.v[i + k] = half_to_float((uint16_t)(halves >> 16 * k));
    }
    return x;
}

/* Every lane depends on all eight quads, so a thread works out just the sums that its own need. */
INLINE struct floats floats_transform(const struct quad *const quads[8])
{
    float octets[4][8];
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 4; i++) {
        struct quad a = *quads[2 * i];
        struct quad b = *quads[2 * i + 1];

        UNROLL
        for (uint32_t k = 0; k < 4; k++) {
            octets[i][k] = a.v[k] + b.v[k];
            octets[i][4 + k] = a.v[k] - b.v[k];
        }
    }
    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++) {
        float sign8 = octet_lane(i) & 8 ? -1.0F : 1.0F;
        float sign16 = octet_lane(i) & 16 ? -1.0F : 1.0F;

        UNROLL
        for (uint32_t k = 0; k < 8; k++) {
            float low = octets[0][k] + sign8 * octets[1][k];
            float high = octets[2][k] + sign8 * octets[3][k];

            x.v[8 * i + k] = low + sign16 * high;
        }
    }
    return x;
}

#ifndef HAS_PAIR_ROUNDING
INLINE uint32_t pair_to_bf16(float low, float high)
{
    return (uint32_t)float_to_bf16(high) << 16 | float_to_bf16(low);
}
#endif

INLINE void floats_store_bf16(uint16_t *run, struct floats x)
{
    uint32_t pairs[OWN_LANES / 2];

    for (size_t i = 0; i < OWN_LANES / 2; i++)
        pairs[i] = pair_to_bf16(x.v[2 * i], x.v[2 * i + 1]);
    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++)
        store_words(run + octet_lane(i), pairs + (size_t)4 * i);
}

#ifdef HAS_F16_ROUNDING
INLINE void floats_store_f16(uint16_t *run, struct floats x)
{
    uint32_t pairs[OWN_LANES / 2];

    for (size_t i = 0; i < OWN_LANES / 2; i++)
        pairs[i] = pair_to_f16(x.v[2 * i], x.v[2 * i + 1]);
    UNROLL
    for (uint32_t i = 0; i < OCTETS; i++)
        store_words(run + octet_lane(i), pairs + (size_t)4 * i);
}
#else
/* This is long, and a copy in every loop would double the time that they take to compile. */
static __attribute__((noinline, unused)) void floats_store_f16(uint16_t *run, struct floats x)
{
    for (size_t i = 0; i < OWN_LANES; i++)
        run[first_lane() + i] = float_to_f16(x.v[i]);
}
#endif

INLINE void floats_store_f32(float *run, struct floats x)
{
    uint32_t words[OWN_LANES];

    for (size_t i = 0; i < OWN_LANES; i++)
        words[i] = float_to_f32(x.v[i]);
    UNROLL
    for (uint32_t i = 0; i < OWN_LANES; i += 4)
        store_words(run + first_lane() + i, words + i);
}
