#include "codec/scheme/convention/hqq/hqq_packing.h"

#include <string.h>

enum {
    CHUNK_WORDS = 8192,
    LANES = 16,
    HALF_SLABS = 5, /* in each half of a word of 3-bit codes */
};

/* Words of 3-bit codes, cut up once so that each slab has little to narrow: by half and parity. */
struct planes {
    uint16_t halves[2][2][CHUNK_WORDS / 2];
};

/* This loop and the next are plain enough to become vector code. */
static void split(const uint32_t *words, size_t count, struct planes *planes)
{
    for (size_t i = 0; i < count / 2; i++) {
        for (size_t odd = 0; odd < 2; odd++) {
            planes->halves[0][odd][i] = (uint16_t)(words[2 * i + odd] >> 3 * HALF_SLABS);
            planes->halves[1][odd][i] = (uint16_t)words[2 * i + odd];
        }
    }
}

static void extract_planes(const struct planes *planes, uint64_t slab, size_t count,
                           uint8_t *restrict codes)
{
    const uint16_t *even = planes->halves[slab / HALF_SLABS][0];
    const uint16_t *odd = planes->halves[slab / HALF_SLABS][1];
    /* The product has the code in its top three bits. */
    uint16_t step = (uint16_t)(2U << 3 * (slab % HALF_SLABS));

    for (size_t i = 0; i < count / 2; i++)
        codes[i] =
            (uint8_t)((uint16_t)(even[i] * step) >> 13 | ((uint16_t)(odd[i] * step) >> 9 & 0x70));
}

/* Compilers widen a shift by a variable to 32 bits, unless it is written on vectors. */
static void extract_pairs(const uint8_t *bytes, size_t count, uint16_t shift, uint16_t mask,
                          uint8_t *restrict codes)
{
    typedef uint16_t pairs __attribute__((vector_size(2 * LANES)));
    typedef uint8_t narrow __attribute__((vector_size(LANES)));
    size_t i = 0;

    for (; i + LANES <= count; i += LANES) {
        pairs x;

        memcpy(&x, bytes + 2 * i, sizeof x);
        x = x >> shift & (uint16_t)(mask * 0x0101);

        narrow joined = __builtin_convertvector(x | x >> 4, narrow);

        memcpy(codes + i, &joined, sizeof joined);
    }
    for (; i < count; i++)
        codes[i] =
            (uint8_t)((bytes[2 * i] >> shift & mask) | (bytes[2 * i + 1] >> shift & mask) << 4);
}

static void extract(const struct qfs_hqq_packing *packing, uint64_t slab, const uint32_t *words,
                    size_t count, uint32_t width, uint8_t *restrict codes)
{
    const uint8_t *bytes = (const uint8_t *)words;
    uint32_t shift = (packing->count - 1 - (uint32_t)slab) * packing->bits;
    uint32_t mask = (1U << packing->bits) - 1;
    bool is_wide = packing->word_bytes == 4;

    if (width == 4) {
        extract_pairs(bytes, count / 2, (uint16_t)shift, (uint16_t)mask, codes);
        return;
    }
    for (size_t i = 0; i < count; i++)
        codes[i] = (uint8_t)((is_wide ? words[i] : bytes[i]) >> shift & mask);
}

bool qfs_hqq_packing_read(const struct qfs_hqq_packing *packing, uint64_t first, uint64_t count,
                          uint32_t width, uint8_t *codes, GError **error)
{
    uint64_t length = qfs_hqq_packing_length(packing);
    uint64_t needed = MIN(count, length);
    uint32_t words[CHUNK_WORDS];
    uint64_t chunk = sizeof words / packing->word_bytes;
    bool has_planes = packing->word_bytes == 4 && width == 4;
    struct planes planes;

    for (uint64_t done = 0, taken; done < needed; done += taken) {
        uint64_t within = (first + done) % length;

        taken = MIN(chunk, needed - done);
        taken = MIN(taken, length - within);
        if (!qfs_place_read(&packing->stored, words, taken * packing->word_bytes,
                            within * packing->word_bytes, error))
            return false;
        if (has_planes)
            split(words, taken, &planes);
        for (uint64_t at = done; at < count; at += length) {
            uint64_t slab = (first + at) / length;
            size_t part = MIN(taken, count - at);

            if (has_planes)
                extract_planes(&planes, slab, part, codes + at / 2);
            else
                extract(packing, slab, words, part, width, codes + at * width / 8);
        }
    }
    return true;
}
