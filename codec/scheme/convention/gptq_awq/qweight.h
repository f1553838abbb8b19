/*
 * What GPTQ and AWQ share. Both store a layer L of N rows and K columns transposed, in G groups:
 *
 *   L.qweight   I32: the codes, packed in each one's own way
 *   L.qzeros    I32, [G, N * bits / 32]: the zero points
 *   L.scales    [G, N]
 *
 *   value = (code - zero point) * scale
 */
#pragma once

#include "codec/scheme/matrix.h"

#include <string.h>

struct qfs_qweight {
    const char *layer;
    const struct qfs_stored *codes, *zeros, *scales;
    uint64_t rows, groups; /* N and G */
};

/* Whether the layer is AWQ's. Where the model may have either packing, its shapes tell. */
bool qfs_qweight_is_awq(const struct qfs_plan *plan, const char *layer);

/*
 * Claims the three tensors of `qweight->layer`, which have these suffixes, and checks all that
 * holds for both packings.
 */
bool qfs_qweight_claim(struct qfs_plan *plan, struct qfs_qweight *qweight, const char *codes,
                       const char *zeros, const char *scales, GError **error);

/* How a packing's codes become rows that are padded to whole words. */
struct qfs_qweight_unpacker {
    qfs_derive_strip_fn *derive_strip;
    qfs_derive_on_fn *derive_on;
};

/* A qfs_derive_on_fn, given the kind and parameter of the step that transposes the stored lines. */
bool qfs_qweight_transpose_on(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                              struct qfs_device_rows rows, struct qfs_step step, GError **error);

/* Adds the layer's weight. `matrix` has its shape, tiling, code and zero points. */
bool qfs_qweight_add(struct qfs_plan *plan, const struct qfs_qweight *qweight, const char *format,
                     struct qfs_matrix *matrix, struct qfs_qweight_unpacker unpacker,
                     GError **error);

/* Word number `index` of a tensor. */
static inline uint32_t qfs_qweight_word(const uint8_t *bytes, uint64_t index)
{
    uint32_t word;

    memcpy(&word, bytes + sizeof word * index, sizeof word);
    return GUINT32_FROM_LE(word);
}

/* How a word holds eight zero points of 4 bits. */
struct qfs_qweight_nibbles {
    uint32_t order[8]; /* the nibble of each, from the lowest up */
    uint32_t carried;  /* is added to the word first */
    uint32_t sign_bit; /* 8 if they are signed, or else 0 */
};

/* Writes `count` zero points, from number `first` on, of those in the words at `bytes`. */
void qfs_qweight_unpack(const struct qfs_qweight_nibbles *nibbles, const uint8_t *bytes,
                        uint64_t first, uint64_t count, float *numbers);
