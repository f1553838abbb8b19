/*
 * Codes of 1 to 8 bits, end to end and lowest bits first, and the numbers that they stand for.
 * `settings.code_bits` is their width.
 */
#pragma once

#include "codec/kernel/run.h"

/* A thread's codes, eight to a word. Compilers do not reliably vectorise an array of them. */
#ifdef __CUDACC__
typedef uint64_t stream_words;
#else
typedef uint64_t stream_words __attribute__((vector_size(OWN_LANES)));
#endif

/* The run of codes from value `at` of the job. */
typedef struct codes stream_load_fn(const struct work *work, uint32_t at);

/* What a run of codes stands for, before any scale. */
typedef struct floats stream_levels_fn(const struct work *work, struct codes c);

INLINE struct codes stream_load_nibbles(const struct work *work, uint32_t at)
{
    return codes_paired_nibbles((const uint8_t *)work_operand(work, 0) + at / 2, false);
}

INLINE struct codes stream_load_bytes(const struct work *work, uint32_t at)
{
    return codes_load((const uint8_t *)work_operand(work, 0) + at);
}

/* Eight codes fill `bits` bytes. Halving them three times gives each a byte of its own. */
INLINE struct codes stream_load_any(const struct work *work, uint32_t at)
{
    uint32_t bits = work->job->method.settings.code_bits;
    const uint8_t *bytes =
        (const uint8_t *)work_operand(work, 0) + (size_t)(at + first_lane()) / 8 * bits;
#ifdef HAS_UNPACK
    return codes_unpack(bytes, bits);
#else
    uint64_t four = (1ULL << 4 * bits) - 1;
    uint64_t two = ((1ULL << 2 * bits) - 1) * 0x0000000100000001ULL;
    uint64_t one = ((1ULL << bits) - 1) * 0x0001000100010001ULL;
    uint64_t words[OWN_OCTETS];
    stream_words x;
    struct codes c;

    UNROLL
    for (uint32_t i = 0; i < OWN_OCTETS; i++)
        words[i] = load_u64(bytes + (size_t)i * bits);
    memcpy(&x, words, sizeof x);
    x = (x & four) | (x << (32 - 4 * bits) & four << 32);
    x = (x & two) | (x << (16 - 2 * bits) & two << 16);
    x = (x & one) | (x << (8 - bits) & one << 8);
    memcpy(&c, &x, sizeof c);
    return c;
#endif
}

/* For codes that are looked up: whatever their width, there are only 16 levels. */
INLINE struct codes stream_load_small(const struct work *work, uint32_t at)
{
    return codes_field(stream_load_any(work, at), 0, 4, 0);
}

/* settings.levels[code] */
INLINE struct floats stream_looked_up(const struct work *work, struct codes c)
{
    return floats_look_up(work->job->method.settings.levels, 16, c);
}

/* table[code]. A code that is out of range takes the last. */
INLINE struct floats stream_gather(const float *table, uint32_t count, struct codes c)
{
    uint32_t indexes[OWN_LANES];

#ifdef HAS_SMALL_GATHER
    codes_to_indexes(c, indexes);
#else
    uint8_t codes[OWN_LANES];

    memcpy(codes, &c, sizeof codes);
    for (uint32_t i = 0; i < OWN_LANES; i++)
        indexes[i] = codes[i];
#endif
    return floats_gather(table, count, indexes);
}

/* codebook[code], where operand 2 is the codebook. */
INLINE struct floats stream_codebook(const struct work *work, struct codes c)
{
    return stream_gather((const float *)work_operand(work, 2),
                         work->job->method.rates[2].bytes / (uint32_t)sizeof(float), c);
}

/* (code XOR settings.code_flip) as a signed byte, plus settings.scale_offset. */
INLINE struct floats stream_integers(const struct work *work, struct codes c)
{
    const struct qfs_settings *settings = &work->job->method.settings;
    stream_words x;

    memcpy(&x, &c, sizeof x);
    x ^= (uint64_t)settings->code_flip * 0x0101010101010101;
    memcpy(&c, &x, sizeof c);
    return floats_affine(floats_from_codes(c, 0), affine_whole(1, settings->scale_offset));
}

/*
 * A small float is an F16 with fewer bits and another exponent bias, which settings.factor makes up
 * for. That keeps subnormals. The codes that match `nan_code` under `nan_mask` are NaN.
 */
INLINE struct floats stream_minifloats(const struct work *work, struct codes c)
{
    const struct qfs_settings *settings = &work->job->method.settings;
    const struct qfs_minifloat *format = &settings->minifloat;
    uint16_t halves[OWN_LANES];
#ifdef HAS_WIDEN
    uint16_t codes[OWN_LANES];

    codes_widen(c, codes);
#else
    uint8_t codes[OWN_LANES];

    memcpy(codes, &c, sizeof codes);
#endif
    for (uint32_t i = 0; i < OWN_LANES; i++) {
        uint16_t code = codes[i];
        uint16_t sign = (uint16_t)(code * format->sign_step) & 0x8000;
        uint16_t magnitude = (uint16_t)((code & format->magnitude_mask) * format->magnitude_step);

        halves[i] =
            (uint16_t)(code & format->nan_mask) == format->nan_code ? 0x7E00 : sign | magnitude;
    }
    return floats_affine(floats_from_halves(halves), affine_whole(settings->factor, NO_OFFSET));
}

/* (level - offset) * scale, where each lane has its own. */
INLINE struct floats stream_apply_lanes(struct floats x, struct floats scales,
                                        struct floats offsets)
{
    UNROLL
    for (uint32_t i = 0; i < OWN_VECS; i++)
        x.v[i] = (x.v[i] - offsets.v[i]) * scales.v[i];
    return x;
}
