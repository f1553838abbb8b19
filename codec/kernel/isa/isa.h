/*
 * What an instruction set supplies. Formats work on *runs* of 32 values. A CPU thread holds all 32
 * lanes of a run; on the GPU four threads hold eight each.
 *
 * An instruction set includes this header, and then defines:
 *
 *   OWN_LANES, first_lane()      how many lanes of a run this thread holds, and the first of them
 *   vec, VEC_LANES, vec_splat    the native float vector, with the operators + - * /
 *   struct floats { vec v[]; }   the thread's lanes as floats, in order
 *   struct codes                 the thread's lanes as bytes, in order
 *
 *   half_to_float(bits)
 *   codes_load(p)                        lane i is byte i of 32
 *   codes_split_nibbles(p)               lanes 0-15 are the low nibbles of 16 bytes, 16-31 the high
 *   codes_paired_nibbles(p, high_first)  lanes 2i and 2i+1 are the nibbles of byte i of 16
 *   codes_from_bits(p)                   lane i is bit i of 4 bytes
 *   codes_from_pairs(p)                  lane i is pair i of 8 bytes
 *   codes_from_words(words)              the thread's lanes are the nibbles of its 32-bit words
 *   codes_from_octets(octets)            the thread's lanes are the bytes of its 64-bit words
 *   codes_map(c, table)                  table[code], for a table of 16 bytes
 *   codes_ternary(c, multiplier)         (code * multiplier % 256) * 3 / 256
 *   codes_field(c, from, bits, to)       `bits` bits of each lane, moved from bit `from` to `to`
 *   codes_or(a, b)
 *   floats_from_codes(c, bias)           signed byte minus bias, which must fit a signed byte too
 *   floats_load_f16(p)
 *   floats_transform(quads)              lanes 4i to 4i+3 are quads[i] of 8; then butterflies
 *                                        (a + b, a - b) at strides 4, 8 and 16
 *   floats_store_bf16(p, x)              rounds as float_to_bf16() does; p is the run's lane 0
 *   floats_store_f16(p, x)               likewise, as float_to_f16() does
 *   floats_store_f32(p, x)               likewise, as float_to_f32() does
 *
 * One with a fast 16-entry look-up also defines HAS_PALETTE and:
 *
 *   palette_make(low, high, affine, is_f16)    rounds 8 levels under each half of the affine
 *   palette_store(p, palette, c)
 *   floats_from_levels(low, high, c)           looks codes up in 8 levels and 8 more, unrounded
 *
 * If it has a quicker way to that from packed nibbles, it defines HAS_NIBBLE_STORE and:
 *
 *   palette_store_nibbles(p, palette, bytes, high_first)    of codes_paired_nibbles()
 *
 * One that gains from choosing its own order of lanes defines HAS_LINEAR_STORE and:
 *
 *   linear_store(p, c, bias, affine)     floats_from_codes(), the affine and floats_store_bf16()
 *
 * One with a quick way into a small table defines HAS_SMALL_GATHER, SMALL_GATHER_MAX and:
 *
 *   small_gather(table, count, indexes)  as floats_gather(); may read 127 entries past the table
 *   codes_to_indexes(c, indexes)         writes each lane as such an index
 *
 * One with a byte shuffle defines HAS_UNPACK and:
 *
 *   codes_unpack(p, bits)                lane i is code i of a stream, lowest bits first
 *
 * One whose registers hold a run of 16-bit words defines HAS_WIDEN and:
 *
 *   codes_widen(c, words)                each code as a uint16_t
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "kernels read stored numbers in place, which needs a little-endian machine"
#endif

#ifdef __CUDACC__
#define INLINE static __device__ __forceinline__
#define CONSTANT static __device__ const
#define UNROLL _Pragma("unroll")
#else
/* Unoptimised, inlining would fold nothing, and a sanitizer would take minutes over the copies. */
#ifdef __OPTIMIZE__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif
#define CONSTANT static const
#define UNROLL _Pragma("GCC unroll 8")
#endif

enum {
    RUN = 32,
    BF16_NAN = 0x7FC0,
    F16_NAN = 0x7E00,
    F32_NAN = 0x7FC00000, /* which rounds to either of those */
};

/* value = level * scale + offset, with one pair for each half of a run if `split`. */
struct affine {
    float scale[2];
    float offset[2];
    bool split;
};

struct __attribute__((aligned(16))) quad {
    float v[4];
};

INLINE uint32_t float_bits(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float float_from_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Nearest-even, subnormals kept, and one NaN, since processors disagree on a NaN's sign. */
INLINE uint16_t float_to_bf16(float value)
{
    uint32_t bits = float_bits(value);

    if ((bits & 0x7FFFFFFF) > 0x7F800000)
        return BF16_NAN;
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/*
 * As float_to_bf16(); from 65520 on, that is infinity. Adding a power of two that is 2^13 times as
 * great has the processor round, and leaves the eleven bits that are kept at the bottom of the sum.
 */
INLINE uint16_t float_to_f16(float value)
{
    const int32_t least_normal = (127 - 14) << 23; /* subnormals have the same steps */
    const int32_t overflow = (127 + 16) << 23;
    uint32_t bits = float_bits(value);
    int32_t magnitude = (int32_t)(bits & 0x7FFFFFFF);
    int32_t bounded = magnitude < overflow ? magnitude : overflow;
    int32_t exponent = (bounded > least_normal ? bounded : least_normal) & 0x7F800000;
    uint32_t sum = float_bits(float_from_bits((uint32_t)bounded) +
                              float_from_bits((uint32_t)exponent + (13 << 23)));
    uint32_t rounded = sum + (sum >> 13) - ((127 - 14 + 13) << 10);
    /* A NaN has become infinity. With a branch here, compilers would not vectorise this. */
    uint32_t is_nan = 0U - (magnitude > 0x7F800000);

    return (uint16_t)(rounded | (bits >> 16 & 0x8000 & ~is_nan) | (F16_NAN & is_nan));
}

/* The value's own bits, but for the one NaN. */
INLINE uint32_t float_to_f32(float value)
{
    return value == value ? float_bits(value) : (uint32_t)F32_NAN;
}
