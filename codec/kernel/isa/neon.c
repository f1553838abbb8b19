/* The kernels for AArch64's NEON. */
#include "codec/kernel/isa/whole_run.h"

#include <arm_neon.h>

#define HAS_PALETTE

enum {
    VEC_LANES = 4,
};

typedef float32x4_t vec;

struct floats {
    vec v[8];
};

struct codes {
    uint8x16_t half[2];
};

/* The low and the high bytes of 16 values. */
struct palette {
    uint8x16_t low, high;
};

INLINE vec vec_splat(float value)
{
    return vdupq_n_f32(value);
}

INLINE float half_to_float(uint16_t half)
{
    return vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(half))), 0);
}

INLINE struct codes codes_load(const uint8_t *bytes)
{
    return (struct codes){{vld1q_u8(bytes), vld1q_u8(bytes + 16)}};
}

INLINE struct codes codes_split_nibbles(const uint8_t *bytes)
{
    uint8x16_t packed = vld1q_u8(bytes);

    return (struct codes){{packed & 15, packed >> 4}};
}

INLINE struct codes codes_paired_nibbles(const uint8_t *bytes, bool high_first)
{
    struct codes split = codes_split_nibbles(bytes);
    uint8x16_t even = split.half[high_first];
    uint8x16_t odd = split.half[!high_first];

    return (struct codes){{vzip1q_u8(even, odd), vzip2q_u8(even, odd)}};
}

INLINE struct codes codes_from_words(const uint32_t *words)
{
    uint8x16_t packed = vreinterpretq_u8_u32((uint32x4_t){words[0], words[1], words[2], words[3]});

    return (struct codes){
        {vzip1q_u8(packed & 15, packed >> 4), vzip2q_u8(packed & 15, packed >> 4)}};
}

INLINE struct codes codes_from_octets(const uint64_t *octets)
{
    return (struct codes){{vcombine_u8(vcreate_u8(octets[0]), vcreate_u8(octets[1])),
                           vcombine_u8(vcreate_u8(octets[2]), vcreate_u8(octets[3]))}};
}

INLINE struct codes codes_from_pairs(const uint8_t *bytes)
{
    uint8x16_t packed = vcombine_u8(vld1_u8(bytes), vdup_n_u8(0));
    uint8x16_t nibbles = vzip1q_u8(packed & 15, packed >> 4);

    return (struct codes){
        {vzip1q_u8(nibbles & 3, nibbles >> 2), vzip2q_u8(nibbles & 3, nibbles >> 2)}};
}

INLINE struct codes codes_map(struct codes c, const int8_t *table)
{
    uint8x16_t entries = vld1q_u8((const uint8_t *)table);

    return (struct codes){{vqtbl1q_u8(entries, c.half[0]), vqtbl1q_u8(entries, c.half[1])}};
}

/* A comparison that holds gives -1. */
INLINE struct codes codes_ternary(struct codes c, uint8_t multiplier)
{
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        uint8x16_t fraction = c.half[i] * multiplier;

        c.half[i] = -vcgtq_u8(fraction, vdupq_n_u8(85)) - vcgtq_u8(fraction, vdupq_n_u8(170));
    }
    return c;
}

INLINE struct codes codes_from_bits(const uint8_t *bytes)
{
    uint8x16_t own_bit = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    struct codes c;

    UNROLL
    for (size_t i = 0; i < 2; i++) {
        uint8x16_t own_byte = vcombine_u8(vdup_n_u8(bytes[2 * i]), vdup_n_u8(bytes[2 * i + 1]));

        c.half[i] = vtstq_u8(own_byte, own_bit) & 1;
    }
    return c;
}

INLINE struct codes codes_field(struct codes c, uint32_t from, uint32_t bits, uint32_t to)
{
    int8x16_t left = vdupq_n_s8((int8_t)((int)to - (int)from));
    uint8x16_t mask = vdupq_n_u8((uint8_t)(((1U << bits) - 1) << to));

    return (struct codes){{vshlq_u8(c.half[0], left) & mask, vshlq_u8(c.half[1], left) & mask}};
}

INLINE struct codes codes_or(struct codes a, struct codes b)
{
    return (struct codes){{a.half[0] | b.half[0], a.half[1] | b.half[1]}};
}

INLINE struct floats floats_from_codes(struct codes c, int bias)
{
    int8x16_t biases = vdupq_n_s8((int8_t)bias);
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 2; i++) {
        int8x16_t bytes = vreinterpretq_s8_u8(c.half[i]);
        int16x8_t low = vsubl_s8(vget_low_s8(bytes), vget_low_s8(biases));
        int16x8_t high = vsubl_high_s8(bytes, biases);

        x.v[4 * i] = vcvtq_f32_s32(vmovl_s16(vget_low_s16(low)));
        x.v[4 * i + 1] = vcvtq_f32_s32(vmovl_high_s16(low));
        x.v[4 * i + 2] = vcvtq_f32_s32(vmovl_s16(vget_low_s16(high)));
        x.v[4 * i + 3] = vcvtq_f32_s32(vmovl_high_s16(high));
    }
    return x;
}

INLINE struct floats floats_load_f16(const uint8_t *bytes)
{
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 8; i++)
        x.v[i] = vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(bytes + 8 * i)));
    return x;
}

INLINE struct floats floats_transform(const struct quad *const quads[8])
{
    struct floats x;

    UNROLL
    for (uint32_t i = 0; i < 8; i++)
        x.v[i] = vld1q_f32(quads[i]->v);
    UNROLL
    for (uint32_t stage = 0; stage < 3; stage++) {
        UNROLL
        for (uint32_t i = 0; i < 8; i++) {
            if (i >> stage & 1)
                continue;
            vec a = x.v[i];
            vec b = x.v[i | 1U << stage];

            x.v[i] = a + b;
            x.v[i | 1U << stage] = a - b;
        }
    }
    return x;
}

/* Rounds eight values as 16-bit halves; the halving add keeps the carry out of the dropped half. */
INLINE uint16x8_t round_to_bf16(vec a, vec b)
{
    uint16x8_t kept = vuzp2q_u16(vreinterpretq_u16_f32(a), vreinterpretq_u16_f32(b));
    uint16x8_t dropped = vuzp1q_u16(vreinterpretq_u16_f32(a), vreinterpretq_u16_f32(b));

    return vsraq_n_u16(kept, vhaddq_u16(dropped, (kept & 1) + 0x7FFF), 15);
}

INLINE uint16x8_t round_pair(vec a, vec b, bool is_f16)
{
    uint16x8_t rounded =
        is_f16 ? vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(a), b)) : round_to_bf16(a, b);
    uint16x8_t is_number =
        vuzp1q_u16(vreinterpretq_u16_u32(vceqq_f32(a, a)), vreinterpretq_u16_u32(vceqq_f32(b, b)));

    return vbslq_u16(is_number, rounded, vdupq_n_u16(is_f16 ? F16_NAN : BF16_NAN));
}

INLINE void floats_store_bf16(uint16_t *run, struct floats x)
{
    UNROLL
    for (size_t i = 0; i < 8; i += 2)
        vst1q_u16(run + 4 * i, round_pair(x.v[i], x.v[i + 1], false));
}

INLINE void floats_store_f16(uint16_t *run, struct floats x)
{
    UNROLL
    for (size_t i = 0; i < 8; i += 2)
        vst1q_u16(run + 4 * i, round_pair(x.v[i], x.v[i + 1], true));
}

INLINE void floats_store_f32(float *run, struct floats x)
{
    UNROLL
    for (size_t i = 0; i < 8; i++)
        vst1q_f32(run + 4 * i, vbslq_f32(vceqq_f32(x.v[i], x.v[i]), x.v[i],
                                         vec_splat(float_from_bits(F32_NAN))));
}

/* The levels are a table of 64 bytes, of which each code takes four. */
INLINE struct floats floats_from_levels(const float *low, const float *high, struct codes c)
{
    uint8x16x4_t table = {{vld1q_u8((const uint8_t *)low), vld1q_u8((const uint8_t *)(low + 4)),
                           vld1q_u8((const uint8_t *)high), vld1q_u8((const uint8_t *)(high + 4))}};
    uint8x16_t own_code = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
    uint8x16_t own_byte = vreinterpretq_u8_u32(vdupq_n_u32(0x03020100));
    struct floats x;

    UNROLL
    for (size_t i = 0; i < 8; i++) {
        uint8x16_t starts = vqtbl1q_u8(c.half[i / 4] << 2, own_code + (uint8_t)(i % 4 * 4));

        x.v[i] = vreinterpretq_f32_u8(vqtbl4q_u8(table, starts | own_byte));
    }
    return x;
}

INLINE uint8x16_t palette_half(const float *levels, struct affine affine, int half, bool is_f16)
{
    vec scale = vec_splat(affine.scale[half]);
    vec offset = vec_splat(affine.offset[half]);

    return vreinterpretq_u8_u16(round_pair(vld1q_f32(levels) * scale + offset,
                                           vld1q_f32(levels + 4) * scale + offset, is_f16));
}

INLINE struct palette palette_make(const float *low, const float *high, struct affine affine,
                                   bool is_f16)
{
    uint8x16_t first = palette_half(low, affine, 0, is_f16);
    uint8x16_t second = palette_half(high, affine, 1, is_f16);

    return (struct palette){vuzp1q_u8(first, second), vuzp2q_u8(first, second)};
}

INLINE void palette_store(uint16_t *run, struct palette palette, struct codes c)
{
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        uint8x16x2_t planes = {
            {vqtbl1q_u8(palette.low, c.half[i]), vqtbl1q_u8(palette.high, c.half[i])}};

        vst2q_u8((uint8_t *)(run + 16 * i), planes);
    }
}

#define KERNEL_TABLE qfs_kernels_neon
#include "codec/kernel/isa/instantiate.h"
