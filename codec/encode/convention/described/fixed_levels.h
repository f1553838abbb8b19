/* Groups of 6-bit floats and of 4-bit integers. Each takes the best of several scales. */
#pragma once

#include "codec/encode/convention/described/loops.h"
#include "codec/encode/format/searched.h"

/* Sets a group's codes, a byte each, and what they decode to. Returns its scale. */
INLINE uint16_t encode_group(const struct search_shape *shape, const float *restrict values,
                             size_t count, uint8_t *restrict codes, float *restrict decoded)
{
    const struct search_levels levels = shape->levels;
    int32_t stored = search_usable(
        SEARCH_BF16, search_start(shape, largest_magnitude(values, (uint32_t)count), 1));

    for (uint32_t round = 0; round < shape->rounds; round++)
        stored = search_round(shape, shape->steps[round], stored, 1, values, (uint32_t)count);

    float scale = bf16_to_float((uint16_t)stored);
    float inverse = 1 / scale;

    for (size_t i = 0; i < count; i++) {
        float value = values[i] * inverse;

        if (levels.mantissa_bits) {
            int32_t bits = minifloat_clamp(levels, fabsf(value));
            float shifter = minifloat_shifter(levels, bits);

            codes[i] = (uint8_t)search_code(levels, value);
            decoded[i] =
                copysignf(float_from_bits((uint32_t)bits) + shifter - shifter, value) * scale;
        } else {
            float level = nearest_within(value, -levels.largest - 1, levels.largest);

            codes[i] = (uint8_t)(int)level;
            decoded[i] = level * scale;
        }
    }
    return (uint16_t)stored;
}

/* Four codes fill three bytes, lowest bits first. `codes` are followed by zeros. */
INLINE void fp6_pack(const uint8_t *restrict codes, size_t count, uint8_t *restrict bytes)
{
    for (size_t i = 0; i < count; i += 4, bytes += 3) {
        uint32_t word = load_u32(codes + i);

        word = (word & 0x003F003F) | (word >> 2 & 0x0FC00FC0);
        word = (word & 0xFFF) | (word >> 4 & 0xFFF000);
        if (i + 4 <= count)
            memcpy(bytes, &word, 3);
        else
            memcpy(bytes, &word, count - i);
    }
}

INLINE void encode_fp6(const struct search_shape *shape, const struct qfs_stretch *stretch)
{
    uint8_t codes[QFS_STRETCH_GROUP_MAX + sizeof(uint32_t)];
    uint16_t *stored = stretch->scales;

    for (size_t at = 0; at < stretch->count; at += stretch->group) {
        size_t count = qfs_stretch_group(stretch, at);

        *stored++ = encode_group(shape, stretch->values + at, count, codes, stretch->decoded + at);
        memset(codes + count, 0, sizeof(uint32_t));
        fp6_pack(codes, count, stretch->codes + at / 4 * 3);
    }
}

static void encode_e2m3(const struct qfs_stretch *stretch)
{
    static const struct search_shape e2m3 = {
        {6, 3, 1, 7.5F}, SEARCH_BF16, 7.5F, 1, {{0, -4, -2, 3, 8, 14, 24, 38}}};

    encode_fp6(&e2m3, stretch);
}

static void encode_e3m2(const struct qfs_stretch *stretch)
{
    static const struct search_shape e3m2 = {
        {6, 2, 0.25F, 28}, SEARCH_BF16, 28, 1, {{0, -6, 6, 24, 34, 60, 72, 100}}};

    encode_fp6(&e3m2, stretch);
}

static void encode_int4(const struct qfs_stretch *stretch)
{
    uint16_t *stored = stretch->scales;

    for (size_t at = 0; at < stretch->count; at += stretch->group)
        *stored++ = encode_group(&search_shapes[QFS_SEARCHED_INT4], stretch->values + at,
                                 qfs_stretch_group(stretch, at), stretch->codes + at,
                                 stretch->decoded + at);
}
